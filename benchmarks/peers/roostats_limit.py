"""The limit of `limit.py` in RooStats: SCRIPT TOYS VALUE..., which prints CLs at each value."""

import json
import sys

import numpy as np
import ROOT

ROOT.RooMsgService.instance().setGlobalKillBelow(ROOT.RooFit.ERROR)
toys, values = int(sys.argv[1]), list(map(float, sys.argv[2:]))
ROOT.RooRandom.randomGenerator().SetSeed(round(1000 * values[0]))
space = ROOT.RooWorkspace()
for line in (
    "Gaussian::peak(m[5,5.8], 5.37, 0.025)",
    "Exponential::tail(m, slope[-2,-10,5])",
    "prod::signal(produced[5,0,200], efficiency[1,0.3,2])",
    "SUM::events(signal*peak, background[200,0,1000]*tail)",
    "PROD::model(events, Gaussian::known(measured[1,0,2], efficiency, 0.1))",
):
    space.factory(line)
space["measured"].setConstant()
data = ROOT.RooDataSet.from_numpy({"m": np.loadtxt("data.csv", skiprows=1)}, [space["m"]])
space["model"].fitTo(data, PrintLevel=-1)


def hypothesis(name, produced):
    config = ROOT.RooStats.ModelConfig(name, space)
    config.SetPdf("model")
    config.SetObservables("m")
    config.SetGlobalObservables("measured")
    config.SetParametersOfInterest("produced")
    config.SetNuisanceParameters("efficiency,background,slope")
    space["produced"].setVal(produced)
    config.SetSnapshot({space["produced"]})
    return config


with_signal, without = hypothesis("with_signal", 5), hypothesis("without", 0)
statistic = ROOT.RooStats.ProfileLikelihoodTestStat(space["model"])
statistic.SetOneSided(True)
# These are its quickest settings.
statistic.SetReuseNLL(True)
statistic.SetStrategy(0)
calculator = ROOT.RooStats.FrequentistCalculator(data, without, with_signal)
calculator.SetToys(toys, toys)
calculator.GetTestStatSampler().SetTestStatistic(statistic)
inverter = ROOT.RooStats.HypoTestInverter(calculator)
inverter.UseCLs(True)
for value in values:
    inverter.RunOnePoint(value)
result, found = inverter.GetInterval(), []
for index in range(result.ArraySize()):
    expected = np.median(result.GetExpectedPValueDist(index).GetSamplingDistribution())
    found.append([result.GetXValue(index), result.CLs(index), float(expected)])
print(json.dumps(found))
