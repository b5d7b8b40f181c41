"""A model's name, and what is known about it, from their spelling on the command line."""

import inspect
import re
from collections.abc import Sequence
from typing import Any

import outvote as ov

CAMERA_FORMS = (
    "f,cx,cy or fx,fy,cx,cy[,k1,k2,p1,p2[,k3]], fisheye:fx,fy,cx,cy,k1,k2,k3,k4, equirectangular:W,H or a file"
)
TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def model_names() -> dict[str, str]:
    """Map each spelling, such as "relative-pose", to its class's name. No model is imported to find them."""
    generators = dir(ov.synthetic)  # every model has one, and no other class does
    names = {re.sub(r"(?<=.)(?=[A-Z])", "-", name).lower(): name for name in dir(ov) if name[0].isupper()}
    return {spelling: name for spelling, name in names.items() if spelling.replace("-", "_") in generators}


def model_named(name: str) -> Any:
    """Find the model's class, for its name in any letter case, with or without hyphens."""
    for spelling, exact in model_names().items():
        if re.sub(r"[-_]", "", name).lower() == spelling.replace("-", ""):
            return getattr(ov, exact)
    raise ValueError(f"There is no model {name!r}. Choose from {', '.join(model_names())}.")


def family_named(name: str, given: Sequence[str] | None = None) -> Any:
    """Give the family of a model, after passing each "name=value" to its `given`."""
    model = model_named(name)
    if not given:
        try:
            return model.family.for_widths(tuple(model.family.inputs.values()))
        except TypeError:
            names = " or ".join(name for name in inspect.signature(model.given).parameters if name != "camera2")
            raise ValueError(f"The model {name} needs --given with {names}, such as --given camera=K.txt.") from None
    if not hasattr(model, "given"):
        raise ValueError(f"The model {name} takes no --given.")
    signature, known = inspect.signature(model.given), {}
    for item in given:
        key, _, text = item.partition("=")
        key = key.replace("-", "_")
        key = f"{key}1" if f"{key}1" in signature.parameters else key  # one camera stands for both
        if key not in signature.parameters or not text:
            raise ValueError(
                f"For {name}, --given takes NAME=VALUE with {', '.join(signature.parameters)}; got {item!r}."
            )
        parse = parse_camera if key.startswith("camera") else parse_numbers
        known[key] = TRUTHS[text.lower()] if text.lower() in TRUTHS else parse(text)
    try:
        signature.bind(**known)
    except TypeError as error:
        raise ValueError(f"For {name}, --given is {error}.") from None
    return model.given(**known)


def parse_numbers(text: str) -> Any:
    """Read a number, a list such as "0,0,1", or the array in a file: "K.txt", "K.npy" or "cameras.npz:K1"."""
    try:
        values = [int(part) if part.strip("+-").isdigit() else float(part) for part in re.findall(r"[^][(),\s]+", text)]
    except ValueError:
        path, _, name = text.rpartition(":") if re.search(r"\.(npz|mat):", text, re.IGNORECASE) else (text, "", "")
        if not name:
            return ov.io.read_table(path).numbers().squeeze()[()]
        arrays = ov.io.read_arrays(path)
        if name not in arrays:
            raise ValueError(f"{path} has no array {name}. It has {', '.join(arrays)}.") from None
        return arrays[name].squeeze()[()]
    return values[0] if len(values) == 1 else values


def parse_camera(text: str) -> "ov.Camera":
    """Read a camera in one of the `CAMERA_FORMS`; a file holds the 3×3 matrix, or the same list of numbers."""
    import numpy as np

    lens, _, rest = text.partition(":") if text.startswith(("fisheye:", "equirectangular:")) else ("", "", text)
    numbers = np.atleast_1d(parse_numbers(rest))
    if lens == "equirectangular" and numbers.shape == (2,):
        return ov.Camera.equirectangular(*numbers)
    if not lens and numbers.size == 9 and (numbers.ndim == 2 or numbers[6:].tolist() == [0, 0, 1]):
        return ov.Camera(numbers.reshape(3, 3))
    if not lens and numbers.shape == (3,):
        return ov.Camera.pinhole(numbers[0], numbers[1:])
    if lens == "equirectangular" or numbers.ndim > 1 or len(numbers) < 4:
        raise ValueError(f"A camera is {CAMERA_FORMS} with its 3×3 matrix, not {text!r}.")
    fx, fy, cx, cy, *distortion = numbers
    return (ov.Camera.fisheye if lens else ov.Camera)([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], distortion or [0] * 4)
