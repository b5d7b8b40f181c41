"""Arrays and point clouds, against files made by hand and by other libraries."""

import io
import struct
import sys
import zipfile

import numpy as np
import pytest
from scipy.io import savemat

import outvote as ov
from outvote.io.formats import arrays

laspy = pytest.importorskip("laspy")
pypcd4 = pytest.importorskip("pypcd4")

SURVEY = np.random.default_rng(0).integers(0, 10**5, (50, 3)) / 1000 + (512_000, 4_000_000, 100)
ENDINGS = ["npy", "npz", "mat", "ply", "pcd", "las", "laz", "xlsx"]


def points(path):
    return ov.io.read_table(path).inputs(ov.Plane)[0][0]


def survey_table():
    return ov.io.Table({**dict(zip("xyz", SURVEY.T, strict=True)), "intensity": np.arange(50, dtype=np.uint16)})


def ply_header(encoding, count, kind="double", more=""):
    properties = "".join(f"property {kind} {axis}\n" for axis in "xyz")
    return f"ply\nformat {encoding} 1.0\ncomment kept\nelement vertex {count}\n{properties}{more}end_header\n".encode()


@pytest.mark.parametrize("first", ENDINGS)
@pytest.mark.parametrize("second", ["same", "ply", "laz", "csv"])
def test_survey_coordinates_and_other_columns_survive(tmp_path, first, second):
    before, after = tmp_path / f"a.{first}", tmp_path / f"b.{first if second == 'same' else second}"
    ov.io.write_table(before, survey_table())
    ov.io.write_table(after, ov.io.read_table(before), residual=np.arange(50) / 8, label=-(np.arange(50) % 2))
    table = ov.io.read_table(after)
    np.testing.assert_allclose(points(after), SURVEY, rtol=0, atol=1e-6)
    assert table.numbers("intensity,residual,label")[3].tolist() == [3, 0.375, -1]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_a_file_cut_short_is_refused(tmp_path, ending, share):
    path = tmp_path / f"a.{ending}"
    ov.io.write_table(path, survey_table())
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"Cannot read .*a.{ending}: "):
        ov.io.read_table(path)


@pytest.mark.parametrize(("real", "claimed"), [("ply", "las"), ("npz", "xlsx"), ("xlsx", "csv"), ("csv", "npy")])
def test_a_mislabelled_file_is_refused(tmp_path, real, claimed):
    ov.io.write_table(tmp_path / f"a.{real}", survey_table())
    with pytest.raises(ValueError, match=f"its name ends in .{claimed}, but"):
        ov.io.read_table((tmp_path / f"a.{real}").rename(tmp_path / f"a.{claimed}"))


def test_arrays_are_found_by_name_and_turned_upright(tmp_path):
    x1, x2, quality = np.split(np.arange(100.0).reshape(20, 5), [2, 4], axis=1)
    np.savez(tmp_path / "a.npz", K=np.eye(3), quality=quality[:, 0], x2=x2, x1=x1[:, None])
    savemat(tmp_path / "a.mat", {"x2": x2.T, "x1": x1.T, "quality": quality.T, "note": "text"}, do_compression=True)
    for name in ("a.npz", "a.mat"):
        data, found = ov.io.read_table(tmp_path / name).inputs(ov.Homography)
        np.testing.assert_array_equal(np.column_stack([*data, found]), np.hstack([x1, x2, quality]))
    np.testing.assert_array_equal(ov.io.read_arrays(tmp_path / "a.npz")["K"], np.eye(3))


@pytest.mark.parametrize(
    ("ending", "places"), [("mat", range(128, 184)), ("laz", [*range(230, 250), *range(429, 490), *range(-16, 0)])]
)
def test_a_damaged_byte_in_the_structure_crashes_nothing(tmp_path, ending, places):
    ov.io.write_table(path := tmp_path / f"a.{ending}", survey_table())
    whole, refused = path.read_bytes(), 0
    for place in places:
        for value in 0, 127, 255:
            (content := bytearray(whole))[place] = value
            path.write_bytes(content)
            try:
                ov.io.read_table(path)
            except ValueError:
                refused += 1
    assert refused > 20


def test_a_laz_file_of_several_chunks(tmp_path):
    many = np.tile(SURVEY, (1100, 1))
    ov.io.write_table(tmp_path / "a.laz", ov.io.Table(dict(zip("xyz", many.T, strict=True))))
    np.testing.assert_allclose(points(tmp_path / "a.laz"), many, rtol=0, atol=1e-6)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]))
    np.savez(tmp_path / "a.npz", points=np.array([{}]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(ValueError, match="pickled"):
            ov.io.read_table(tmp_path / name)


def test_a_huge_claim_is_refused_before_allocating(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays.npy, "read_array", None)
    for rows, cause in ((10**12, "the limit is 500,000,000"), (10**8, "cut short")):
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (rows, 3)})
        (tmp_path / "a.npy").write_bytes(header.getvalue())
        with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
            archive.writestr("points.npy", header.getvalue())
        (tmp_path / "a.ply").write_bytes(ply_header("binary_little_endian", rows))
        (tmp_path / "a.pcd").write_text(
            f"VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
            f"WIDTH {rows}\nPOINTS {rows}\nDATA binary\n"
        )
        for ending in ("npy", "npz", "ply", "pcd"):
            with pytest.raises(ValueError, match=cause):
                ov.io.read_table(tmp_path / f"a.{ending}")


def test_ply_in_each_encoding_keeps_its_faces(tmp_path):
    faces = "element face 1\nproperty list uchar int vertex_indices\n"
    text = "".join(f"{x} {y} {z}\n" for x, y, z in SURVEY).encode()
    for encoding, kind, vertices, face in (
        ("ascii", "float", text, b"3 0 1 2\n"),
        ("binary_big_endian", "float64", SURVEY.astype(">f8").tobytes(), struct.pack(">B3i", 3, 0, 1, 2)),
        ("binary_little_endian", "double", SURVEY.tobytes(), struct.pack("<B3i", 3, 0, 1, 2)),
    ):
        (tmp_path / "a.ply").write_bytes(
            ply_header(encoding, 50, kind, faces).replace(b"\n", b"\r\n") + vertices + face
        )
        ov.io.write_table(tmp_path / "b.ply", ov.io.read_table(tmp_path / "a.ply"), label=np.zeros(50, int))
        np.testing.assert_array_equal(points(tmp_path / "b.ply"), SURVEY)
        written = (tmp_path / "b.ply").read_bytes()
        assert written.startswith(ply_header(encoding, 50, "double", "property int label\n" + faces))
        assert written.endswith(face)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_in_each_encoding(tmp_path, encoding):
    cloud = pypcd4.PointCloud.from_points(SURVEY, ("x", "y", "z"), (np.float64,) * 3)
    cloud.save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    np.testing.assert_allclose(points(tmp_path / "a.pcd"), SURVEY, rtol=0, atol=1e-9)


def test_pcd_near_the_origin_has_the_coordinates_that_pcl_reads(tmp_path):
    ov.io.write_table(tmp_path / "a.pcd", ov.io.Table(dict(zip("xyz", (SURVEY - SURVEY[0]).T, strict=True))))
    assert b"SIZE 4 4 4" in (tmp_path / "a.pcd").read_bytes()


def test_las_keeps_its_header_and_fields(tmp_path):
    cloud = laspy.create(point_format=3, file_version="1.2")
    cloud.header.scales, cloud.header.offsets = [0.001] * 3, [512_000, 4_000_000, 0]
    cloud.x, cloud.y, cloud.z = SURVEY.T
    cloud.classification = np.full(50, 2)
    cloud.vlrs.append(laspy.VLR("someone", 1, record_data=b"kept"))
    cloud.write(tmp_path / "a.las")
    ov.io.write_table(tmp_path / "b.laz", ov.io.read_table(tmp_path / "a.las"), residual=np.arange(50.0))
    after = laspy.read(tmp_path / "b.laz")
    assert np.array_equal(after.X, cloud.X) and set(after.classification) == {2} and after.residual[7] == 7
    assert after.header.point_format.id == 3 and after.vlrs[0].record_data == b"kept"


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.las").write_bytes(b"LASF")
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(ImportError, match=r'pip install "outvote\[clouds\]"'):
        ov.io.read_table(tmp_path / "a.las")
