"""Results as JSON, and fits back from it."""

import dataclasses
import importlib
import json
import os
import pkgutil
from collections.abc import Mapping
from typing import Any, get_args

import msgspec
import numpy as np

from outvote import models
from outvote.consensus.contract import Model
from outvote.fitting.result import Fit, Status

FORMAT = "outvote"
VERSION = 1


def to_json(result: Any, **more: Any) -> str:
    """Write one line of strict JSON for a `Fit`, or for any dataclass, dictionary or list that holds results.

    Keys are the fields' names, a model also has its class under "type", and a number that is not finite is null.
    A list goes under the key "results". `more` adds keys.
    """
    content = _plain(result)
    content = content if isinstance(content, dict) else {"results": content}
    return msgspec.json.encode({"format": FORMAT, "version": VERSION, **_plain(more), **content}).decode()


def _plain(value: Any) -> Any:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if value is None or isinstance(value, float):
        return value
    if isinstance(value, (str, int, os.PathLike)):
        # msgspec spells floats ten times as fast, but refuses some file names and escapes none for an ASCII terminal.
        return msgspec.Raw(json.dumps(value, default=os.fspath))
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, (list, tuple)) and not hasattr(value, "_asdict"):
        return [_plain(item) for item in value]
    return {str(key): _plain(item) for key, item in _fields(value).items()}


def _fields(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "_asdict"):
        return value._asdict()
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"A {type(value).__name__} cannot be written as JSON.")
    names = [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
    if isinstance(value, Model):
        return {"type": type(value), **{name: getattr(value, name) for name in names}}
    if isinstance(value, Fit):
        names += ["inliers", "covariance"]
    if type(value) is not Fit:  # which need not wait for these imports
        from outvote.fitting.segmentation import Segmentation
        from outvote.fitting.segmentation.scans.surface import Surface

        if isinstance(value, Surface):  # a residual for each of hundreds of surfaces and each point would be gigabytes
            names = [name for name in names if name not in ("residuals", "inliers")]
        if isinstance(value, Segmentation) and value.extents:
            names += ["extents", "residuals"]
    return {name: getattr(value, name) for name in names}


def from_json(text: str | bytes) -> Fit[Any]:
    """Read the `Fit` that `to_json` or `outvote fit --json` wrote."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"This is not one JSON document: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError('This JSON is no result of outvote: it lacks "format": "outvote".')
    if document.get("version") != VERSION:
        raise ValueError(f"This result has format version {document.get('version')!r}; upgrade outvote to read it.")
    try:
        return _fit(document)
    except KeyError as error:
        raise ValueError(f"This JSON does not hold a whole fit: {error} is missing.") from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"This JSON does not hold a sound fit: {str(error).rstrip('.')}.") from None


def _fit(stored: dict[str, Any]) -> Fit[Any]:
    values = {field.name: stored[field.name] for field in dataclasses.fields(Fit) if field.name in stored}
    if stored["status"] not in get_args(Status) or type(stored["reason"]) is not str:
        raise ValueError("its status or reason is not one that outvote gives")
    values |= {name: _model(stored[name]) for name in ("model", "twin") if name in stored}
    values |= {name: float(_numbers(stored, name, 0)) for name in ("threshold", "sigma", "confidence")}
    residuals = _numbers(stored, "residuals", 1)
    values |= {"residuals": np.where(np.isnan(residuals), np.inf, residuals), "iterations": int(stored["iterations"])}
    values["simpler"] = None if stored.get("simpler") is None else _fit(stored["simpler"])
    covariance = None if stored["covariance"] is None else _numbers(stored, "covariance", 2)
    if isinstance(model := values["model"], Model):
        if not np.isfinite(model.parameters).all():
            raise ValueError("its model lacks a number")
        if covariance is not None and covariance.shape != (len(model.parameters),) * 2:
            raise ValueError("its covariance does not have a row and a column for each parameter")
    return Fit(**values, _uncertainty=covariance)


def _numbers(stored: dict[str, Any], name: str, dimensions: int) -> np.ndarray:
    """A null becomes NaN."""
    if (array := np.array(stored[name], float)).ndim != dimensions:
        raise ValueError(f"its {name} has the wrong shape")
    return array


def _model(fields: Any) -> Any:
    if not isinstance(fields, dict):  # a user's model may be a bare array
        return None if fields is None else np.array(fields, float)[()]
    values = {name: _model(value) if isinstance(value, dict) else value for name, value in fields.items()}
    return _model_class(values.pop("type"))(**values)


def _model_class(name: str) -> type[Model]:
    """Find one of our classes, or one that the user's program has defined. The text chooses nothing to import."""
    for module in pkgutil.walk_packages(models.__path__, f"{models.__name__}."):
        importlib.import_module(module.name)
    kinds = Model.__subclasses__()
    for kind in kinds:
        if kind.__name__ == name:
            return kind
        kinds += kind.__subclasses__()
    raise ValueError(f"it has a model of type {name!r}, which is not defined")
