"""Runs an analysis file, and tells which of its steps were not taken from the cache."""

from pathlib import Path

from zemach.api.commands import execute
from zemach.config.loading import read_document
from zemach.core.progress import Progress


def steps_run(file, *settings, only=(), report=False):
    class Log(Progress):
        ran = []

        def step(self, name, outcome):
            self.ran.extend([name] * (outcome != "up to date"))

    document = read_document(file)
    for setting in settings:
        document = document.with_setting(setting)
    execute(document, Path("results").resolve(), only, report, 1, None, Log())
    return Log.ran
