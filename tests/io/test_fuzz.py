"""A damaged file gives a result or an error that names it, and what is read can be written and read again."""

import io
import json
import os
import re

import numpy as np
import pytest

import outvote as ov

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROUNDS = int(os.environ.get("OUTVOTE_FUZZ_ROUNDS", 150))
TOKENS = [
    b"",
    b"0",
    b"-1",
    b"9" * 12,
    b"9" * 400,
    b"1e999",
    b"nan",
    b'"',
    b"#",
    b",",
    b";",
    b"\r",
    b"\n",
    b"\0",
    b"\xff",
]
TOKENS += [b" ", b"\t", b"list", b"x", b"1.000", b"null", b"[]", b"{}", b"true", b"_", "é−".encode()]
# Words of Python's own errors. They show that a fault got past our checks.
LEAKS = re.compile(r"index|NoneType|object|unpack|zip\(|broadcast|Error|attribute|argument|literal|empty sequence")
PLY = (
    "ply\nformat {} 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n{}"
    "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
)
LIST = "property list uchar uchar views\n"
PCD = "VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F U\nCOUNT 1 1 1 1\nWIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA {}\n"
SAMPLES = {
    "plain.csv": b"x,y,z\n1.5,2,3\n4,5.25,6\n7,8,-9\n1,1,1\n",
    "rich.csv": b'Site 4\n# note\nname;x;y;z\n"a;b";1,5;2;3\n#2;4;1.005,5;6\nc;7;;9\nd;1;2;4\nTotal;1;2;3\n',
    "aligned.xyz": b"101  1.5 2 3 old fence\n102 4   5 6 # checked\n103 7 8\n104 1 2 3.5\n105 1 2 3\n",
    "text.ply": PLY.format("ascii", "").encode() + b"1 2 3\n4 5 6\n7 8 9\n3 0 1 2\n",
    "lists.ply": PLY.format("ascii", LIST).encode() + b"1 2 3 0\n4 5 6 1 7\n7 8 9 2 1 1\n3 0 1 2\n",
    "binary.ply": PLY.format("binary_big_endian", LIST).encode() + (bytes(12) + b"\1\7") * 3 + b"\3" + bytes(12),
    "text.pcd": PCD.format("ascii").encode() + b"1 2 3 255\n4 5 6 0\n",
    "binary.pcd": PCD.format("binary").encode() + bytes(32),
    "packed.pcd": PCD.format("binary_compressed").encode() + b"\x21\0\0\0\x20\0\0\0\x1f" + bytes(32),
}


def damaged(content, random):
    parts = re.findall(rb"[\w.]+|[^\w.]", content)
    for _ in range(random.integers(1, 4)):
        at, other = random.integers(len(parts), size=2)
        token = TOKENS[random.integers(len(TOKENS))]
        parts[at] = [token, parts[at] + token, parts[other], random.bytes(1)][random.integers(4)]
    return b"".join(parts[: random.integers(len(parts)) + 1] if random.random() < 0.1 else parts)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_tables(tmp_path, name):
    random, path, copy, accepted = np.random.default_rng(0), tmp_path / name, tmp_path / f"copy{name[-4:]}", 0
    for _ in range(ROUNDS):
        path.write_bytes(content := damaged(SAMPLES[name], random))
        try:
            table = ov.io.read_table(path)
            table.inputs(ov.Line)
        except ValueError as error:
            assert name in str(error) and not LEAKS.search(str(error).replace(str(path), "")), (content, error)
            continue
        accepted += 1
        copy.unlink(missing_ok=True)
        ov.io.write_table(copy, table, label=np.arange(len(table)))
        if name.endswith(("ply", "pcd")):
            np.testing.assert_equal(ov.io.read_table(copy).columns, table.columns | {"label": np.arange(len(table))})
    assert ROUNDS / 50 < accepted < ROUNDS


@pytest.mark.parametrize("ending", ["png", "tif", "jpg", "npz", "mat", "xlsx"])
def test_damaged_binary_files(tmp_path, ending):
    random, path, is_image = np.random.default_rng(0), tmp_path / f"a.{ending}", ending in ("png", "tif", "jpg")
    values = random.integers(0, 4096, (8, 8, 3), np.uint16)
    if is_image:
        ov.io.write_image(path, values)
    else:
        ov.io.write_table(path, ov.io.Table(dict(zip("xyz", values[0].T, strict=True))))
    whole, refused = path.read_bytes(), 0
    for _ in range(ROUNDS):
        content = bytearray(whole)
        for at in random.integers(len(whole), size=2):
            content[at] = random.choice([0, 1, 127, 255])
        path.write_bytes(content)
        try:
            (ov.io.read_image if is_image else ov.io.read_table)(path)
        except ValueError as error:
            refused += str(path) in str(error)
    assert refused > 0


@pytest.mark.parametrize("generate", ["line", "circle", "homography", "relative_pose", "polynomial"])
def test_damaged_json(generate):
    scene, random, accepted = getattr(ov.synthetic, generate)(24, outliers=0), np.random.default_rng(0), 0
    whole = re.sub(r"(\.\d{3})\d+", r"\1", ov.export.to_json(ov.fit(scene.family, *scene.data)))
    values = [
        None,
        True,
        -1,
        10**400,
        "",
        "Line",
        [],
        [[]],
        [1, [2]],
        [[1, 2]],
        {},
        {"type": "Model"},
        {"status": "ok"},
    ]
    for turn in range(ROUNDS):
        document = json.loads(whole)
        inner = document["model"] if turn % 3 else document
        inner[random.choice(list(inner))] = values[random.integers(len(values))]
        text = damaged(whole.encode(), random) if turn % 4 == 0 else json.dumps(document)
        try:
            fit = ov.export.from_json(text)
        except ValueError as error:
            assert re.match("This (JSON|result|is not)", str(error)), text
            continue
        accepted += 1
        print(fit, file=io.StringIO())
        assert len(fit.inliers) == len(ov.export.from_json(ov.export.to_json(fit)).residuals)
        try:
            ov.fit(scene.family, *scene.data, prior=ov.Prior(fit))
        except (ValueError, TypeError):
            continue
    assert 0 < accepted < ROUNDS


def test_json_nested_without_end():
    with pytest.raises(ValueError, match="not one JSON document"):
        ov.export.from_json("[" * 100_000)
