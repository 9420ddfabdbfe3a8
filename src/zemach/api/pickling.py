"""Lets objects that hold a model's functions be pickled."""

import pickle
from typing import Any

from zemach.core.errors import InputError
from zemach.core.keys import digest


class Picklable:
    """An object that plain `pickle` can send to another process with the same zemach."""

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle

        return {"version": digest(None), "content": cloudpickle.dumps(vars(self))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != digest(None):
            raise InputError(
                "this was pickled with another version of zemach or of its libraries. To keep "
                "results, keep the output folder, and open it with zemach.load."
            )
        vars(self).update(pickle.loads(state["content"]))
