// Writes objects.root, in which ROOT itself stores what uproot cannot write:
//   root -l -b -q objects.C+
// Each value follows from the number of its event, so that the tests know it.
#include <ROOT/RNTupleModel.hxx>
#include <ROOT/RNTupleWriter.hxx>
#include <TEfficiency.h>
#include <TFile.h>
#include <TH3D.h>
#include <TLorentzVector.h>
#include <TProfile.h>
#include <TProfile2D.h>
#include <TTree.h>

#include <map>
#include <string>
#include <vector>

struct Vertex {
  double z;
  float position[3];
};
struct Track {
  float pt;
  int hits;
  Vertex start;
};
struct Hit {
  float time;
  int layer;
};
#ifdef __ROOTCLING__
#pragma link C++ class Vertex+;
#pragma link C++ class Track+;
#pragma link C++ class Hit+;
#pragma link C++ class std::vector<Hit>+;
#pragma link C++ class std::vector<std::vector<int>>+;
#endif

const int events = 20;
const ULong64_t first = 18446744073709551000ULL;

void tree() {
  TTree tree("DecayTree", "");
  int count;
  char charge;
  float masses[3], matrix[2][3];
  ULong64_t event;
  Double32_t packed;
  struct { double x; int n; float pair[2]; } leaves;
  Track kaon, pion, muon;
  TLorentzVector p4;
  std::vector<float> list;
  std::vector<bool> flags;
  std::vector<std::vector<int>> nested;
  std::vector<Hit> hits;
  std::string text;
  std::map<std::string, double> table;
  tree.Branch("B_DTF_nPV", &count);
  tree.Branch("B_DTF_M", masses, "B_DTF_M[B_DTF_nPV]/F");
  tree.Branch("matrix", matrix, "matrix[2][3]/F");
  tree.Branch("event", &event);
  tree.Branch("packed", &packed, "packed/d");
  tree.Branch("leaves", &leaves, "x/D:n/I:pair[2]/F");
  tree.Branch("kaon", &kaon);
  tree.Branch("pion", &pion);
  tree.Branch("muon.", &muon);
  tree.Branch("p4", &p4, 32000, 0);
  tree.Branch("momentum", &p4);
  tree.Branch("charge", &charge, "charge/B");
  tree.Branch("list", &list);
  tree.Branch("flags", &flags);
  tree.Branch("nested", &nested);
  tree.Branch("clusters", &hits);
  tree.Branch("text", &text);
  tree.Branch("table", &table, 32000, 0);
  for (int i = 0; i < events; ++i) {
    count = i % 4, event = first + i / 2, packed = i / 4., text = "event";
    for (int j = 0; j < 3; ++j) masses[j] = 5000 + 10 * i + j;
    for (int j = 0; j < 6; ++j) matrix[j / 3][j % 3] = 10 * i + j;
    leaves = {i / 2., -i, {float(i), float(2 * i)}};
    kaon = {float(i), 1, {100. + i, {0, 0, float(i)}}};
    pion = {float(2 * i), 2, {200. + i, {0, 0, float(2 * i)}}};
    muon = {float(3 * i), 3, {300. + i, {0, 0, float(3 * i)}}};
    charge = i % 3 - 1;
    p4.SetXYZT(i, 0, 0, 50 + i);
    list.assign(i % 3, i), flags.assign(2, i % 2), nested.assign(2, std::vector<int>(i % 3, i));
    hits.assign(i % 3, {float(i), 7}), table["a"] = i;
    tree.Fill();
  }
  tree.Write();
}

void ntuple(TFile &file) {
  auto model = ROOT::RNTupleModel::Create();
  auto event = model->MakeField<std::uint64_t>("event");
  auto kaon = model->MakeField<Track>("kaon");
  auto list = model->MakeField<std::vector<float>>("list");
  auto nested = model->MakeField<std::vector<std::vector<int>>>("nested");
  auto hits = model->MakeField<std::vector<Hit>>("clusters");
  auto text = model->MakeField<std::string>("text");
  auto charge = model->MakeField<char>("charge");
  auto charges = model->MakeField<std::vector<char>>("charges");
  auto writer = ROOT::RNTupleWriter::Append(std::move(model), "Events", file);
  for (int i = 0; i < events; ++i) {
    *event = first + i / 2, *kaon = {float(i), 1, {100. + i, {0, 0, float(i)}}}, *text = "event";
    list->assign(i % 3, i), nested->assign(2, std::vector<int>(i % 3, i));
    hits->assign(i % 3, {float(i), 7});
    *charge = i % 3 - 1, charges->assign(1, *charge);
    writer->Fill();
  }
}

void maps() {
  const double edges[] = {0, 1, 3, 4};
  TProfile profile("profile", "", 3, edges);
  TProfile2D plane("plane", "", 2, 0, 2, 2, 0, 2);
  TEfficiency counted("counted", "", 3, edges), weighted("weighted", "", 2, 0, 2, 2, 0, 2);
  TH3D cube("cube", "", 2, 0, 2, 1, 0, 1, 3, 0, 3);
  weighted.SetUseWeightedEvents();
  for (int i = 0; i < events; ++i) {
    profile.Fill(i % 2 + .5, i);
    plane.Fill(i % 2 + .5, i / 10 + .5, i);
    counted.Fill(i < 5 || i % 2, i % 2 + .5);
    weighted.FillWeighted(i % 3, 1 + i, i % 2 + .5, i / 10 + .5);
    cube.Fill(i % 2 + .5, .5, i % 3 + .5, i);
  }
  profile.Write(), plane.Write(), counted.Write(), weighted.Write(), cube.Write();
  for (int bin : {1, 2}) {
    printf("profile %g %g\n", profile.GetBinContent(bin), profile.GetBinError(bin));
    printf("counted %g %g %g\n", counted.GetEfficiency(bin), counted.GetEfficiencyErrorLow(bin),
           counted.GetEfficiencyErrorUp(bin));
    printf("plane %g %g\n", plane.GetBinContent(1, bin), plane.GetBinError(1, bin));
    int global = weighted.GetGlobalBin(1, bin);
    printf("weighted %g %g\n", weighted.GetEfficiency(global), weighted.GetEfficiencyErrorLow(global));
  }
}

void objects() {
  TFile file("objects.root", "recreate");
  tree(), ntuple(file), maps();
}
