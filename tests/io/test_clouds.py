"""Arrays and point clouds, against files made by hand and by other libraries."""

import io
import multiprocessing
import pickle
import struct
import sys
import zipfile

import numpy as np
import pytest
from scipy.io import loadmat, savemat, whosmat

import outvote as ov
from outvote.io.formats import arrays, bulk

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
        assert written.startswith(
            ply_header(encoding, 50, kind.replace("float64", "double"), "property int label\n" + faces)
        )
        assert written.endswith(face)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_in_each_encoding(tmp_path, encoding):
    cloud = pypcd4.PointCloud.from_points(SURVEY, ("x", "y", "z"), (np.float64,) * 3)
    cloud.save(tmp_path / "a.pcd", pypcd4.Encoding(encoding))
    np.testing.assert_allclose(points(tmp_path / "a.pcd"), SURVEY, rtol=0, atol=1e-9)


def test_pcd_near_the_origin_has_the_coordinates_that_pcl_reads(tmp_path):
    ov.io.write_table(tmp_path / "a.pcd", ov.io.Table(dict(zip("xyz", (SURVEY - SURVEY[0]).T, strict=True))))
    assert b"SIZE 4 4 4" in (tmp_path / "a.pcd").read_bytes()


@pytest.mark.parametrize("point_format", range(11))
def test_every_field_of_las_is_what_laspy_reads(tmp_path, point_format):
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.scales, header.offsets = [0.01, 0.002, 0.3], [5e5, 4e6, -7]
    header.add_extra_dim(laspy.ExtraBytesParams("width", "u2", scales=[0.1], offsets=[2]))
    records = np.frombuffer(
        np.random.default_rng(0).bytes(40_000 * header.point_format.size), header.point_format.dtype()
    )
    laspy.LasData(header, laspy.PackedPointRecord(records.copy(), header.point_format)).write(tmp_path / "a.las")
    table, cloud = ov.io.read_table(tmp_path / "a.las"), laspy.read(tmp_path / "a.las")
    assert table.names == ["x", "y", "z", *list(cloud.point_format.dimension_names)[3:]]
    for name, column in table.columns.items():
        np.testing.assert_array_equal(column, np.asarray(cloud[name]), strict=True)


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


def relabel(source, target):
    table = pickle.loads(pickle.dumps(ov.io.read_table(source)))  # as on its way back from a cluster
    ov.io.write_table(target, table, label=np.arange(len(table)))
    return target


def test_an_npz_keeps_every_member(tmp_path):
    x1, x2 = ov.synthetic.homography(50).data
    members = {"x1": x1, "x2": x2.T, "label": "kitchen", "image": np.zeros((50, 120, 3)), "keypoints": np.ones((99, 2))}
    np.savez_compressed(tmp_path / "a.npz", **members, settings=np.array({"a": 1}))
    np.testing.assert_array_equal(ov.io.read_table(tmp_path / "a.npz").inputs(ov.Homography)[0], [x1, x2])
    before, after = (
        zipfile.ZipFile(tmp_path / "a.npz"),
        zipfile.ZipFile(relabel(tmp_path / "a.npz", tmp_path / "b.npz")),
    )
    assert after.namelist() == [*before.namelist(), "label_2.npy"]
    assert all(after.read(name) == before.read(name) for name in before.namelist())
    with pytest.warns(ov.io.InputWarning, match="label, image, keypoints, settings"):
        relabel(tmp_path / "a.npz", tmp_path / "b.csv")


def test_a_mat_file_keeps_every_variable_and_its_class(tmp_path):
    savemat(tmp_path / "a.mat", {"points": np.uint8(SURVEY % 200), "label": "scan", "meta": {"a": 1}, "z": 1j})
    (content := bytearray((tmp_path / "a.mat").read_bytes()))[144] = 6  # doubles, stored in bytes as MATLAB does
    (tmp_path / "a.mat").write_bytes(content)
    relabel(tmp_path / "a.mat", tmp_path / "b.mat")
    assert whosmat(tmp_path / "b.mat") == [*whosmat(tmp_path / "a.mat"), ("label_2", (50, 1), "int32")]
    assert loadmat(tmp_path / "b.mat")["label_2"][7] == 7
    with pytest.warns(ov.io.InputWarning, match="label, meta, z"):
        assert np.load(relabel(tmp_path / "a.mat", tmp_path / "b.npz"))["points"].dtype == float


def test_the_fields_of_an_array_keep_their_shapes(tmp_path):
    records = np.rec.fromarrays([SURVEY, np.array(["é"] * 50)], [("points", "f8", 3), ("name", "U1")])
    np.save(tmp_path / "a.npy", records)
    after = np.load(relabel(tmp_path / "a.npy", tmp_path / "b.npy"))
    assert np.array_equal(after["points"], SURVEY) and set(after["name"]) == {"é"}


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_keeps_its_fields_and_drops_padding(tmp_path, encoding):
    fields = [("x", "f4"), ("y", "f4"), ("z", "f4"), ("_", "u1", 4), ("fpfh", "f4", 3)]
    records = np.rec.fromarrays([*(SURVEY % 1 / 10 + 1).T, np.zeros((50, 4)), SURVEY % 1], fields)
    planar = b"".join(records[name].tobytes() for name in ("x", "y", "z", "fpfh"))
    literals = b"".join(bytes([len(run := planar[at : at + 32]) - 1]) + run for at in range(0, len(planar), 32))
    data = {
        "ascii": "".join(" ".join(str(n) for cell in row for n in np.ravel(cell)) + "\n" for row in records).encode(),
        "binary": records.tobytes(),
        "binary_compressed": struct.pack("<II", len(literals), len(planar)) + literals,
    }
    grid = "WIDTH 10\nHEIGHT 5\nVIEWPOINT 1 2 3 1 0 0 0\nPOINTS 50\n"
    header = (
        f"VERSION .7\nFIELDS x y z _ fpfh\nSIZE 4 4 4 1 4\nTYPE F F F U F\nCOUNT 1 1 1 4 3\n{grid}DATA {encoding}\n"
    )
    (tmp_path / "a.pcd").write_bytes(header.encode() + data[encoding])
    written = relabel(tmp_path / "a.pcd", tmp_path / "b.pcd").read_bytes()
    assert f"FIELDS x y z fpfh label\nSIZE 4 4 4 4 4\nTYPE F F F F I\nCOUNT 1 1 1 3 1\n{grid}".encode() in written
    expected = np.column_stack([*(records[name] for name in ("x", "y", "z", "fpfh")), np.arange(50)])
    np.testing.assert_array_equal(np.float32(pypcd4.PointCloud.from_path(tmp_path / "b.pcd").numpy()), expected)


def test_pcd_coordinates_that_need_eight_bytes_are_text(tmp_path):
    ov.io.write_table(tmp_path / "a.pcd", survey_table())
    assert b"DATA ascii" in (tmp_path / "a.pcd").read_bytes()
    np.testing.assert_array_equal(pypcd4.PointCloud.from_path(tmp_path / "a.pcd").numpy(("x", "y", "z")), SURVEY)


COLOURS = np.random.default_rng(1).integers(0, 256, (50, 3), np.uint8)
NORMALS = np.float32(np.random.default_rng(2).normal(size=(50, 3)))


def colours_and_normals(path):
    """As other libraries read them."""
    if path.suffix == ".las":
        cloud = laspy.read(path)
        return np.c_[cloud.red, cloud.green, cloud.blue] / 257, np.c_[cloud.NormalX, cloud.NormalY, cloud.NormalZ]
    if path.suffix == ".pcd":
        cloud = pypcd4.PointCloud.from_path(path)
        packed = cloud.pc_data["rgb"].copy().view(np.uint32)
        return packed[:, None] >> [16, 8, 0] & 255, cloud.numpy(("normal_x", "normal_y", "normal_z"))
    with path.open("rb") as stream:
        cloud = pytest.importorskip("trimesh.exchange.ply").load_ply(stream)
    return cloud["vertex_colors"], cloud["vertex_normals"]


@pytest.mark.parametrize("first", ["ply", "pcd", "las", "csv"])
@pytest.mark.parametrize("second", ["ply", "pcd", "las"])
@pytest.mark.parametrize("where", [SURVEY, np.float32(SURVEY % 100)], ids=["survey", "local"])
def test_colours_and_normals_survive_between_formats(tmp_path, first, second, where):
    names = ["x", "y", "z", "red", "green", "blue", "nx", "ny", "nz"]
    table = ov.io.Table(dict(zip(names, [*where.T, *COLOURS.T, *NORMALS.T], strict=True)))
    ov.io.write_table(tmp_path / f"a.{first}", table)
    colours, normals = colours_and_normals(relabel(tmp_path / f"a.{first}", tmp_path / f"b.{second}"))
    np.testing.assert_array_equal(colours, COLOURS)
    np.testing.assert_allclose(normals, NORMALS, rtol=1e-7)


def test_sixteen_bit_colours_lose_nothing_in_ply(tmp_path):
    deep = COLOURS * np.uint16(256) + 9
    table = ov.io.Table(survey_table().columns | dict(zip(("red", "green", "blue"), deep.T, strict=True)))
    ov.io.write_table(tmp_path / "a.ply", table)
    back = ov.io.read_table(tmp_path / "a.ply")
    np.testing.assert_array_equal(back.numbers("red,green,blue,red_full"), np.c_[COLOURS, deep[:, 0]])


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_with_lists_and_an_earlier_element(tmp_path, encoding):
    def row(*parts):
        if encoding == "ascii":
            return " ".join(str(value) for _, *values in parts for value in values).encode() + b"\n"
        return b"".join(struct.pack("<>"["big" in encoding] + kinds, *values) for kinds, *values in parts)

    def listed(count):
        return f"B{count}I", count, *range(count)

    earlier = f"ply\nformat {encoding} 1.0\nelement camera 1\nproperty list uchar uint ids\nelement vertex 50\n"
    views, axes = "property list uint8 uint32 views\n", [f"property double {axis}\n" for axis in "xyz"]
    rows = [row(("d", x), listed(n % 4), ("2d", y, z)) for n, (x, y, z) in enumerate(SURVEY)]
    header = f"{earlier}{axes[0]}{views}{axes[1]}{axes[2]}end_header\n"
    (tmp_path / "a.ply").write_bytes(header.encode() + row(listed(2)) + b"".join(rows))
    np.testing.assert_array_equal(points(tmp_path / "a.ply"), SURVEY)
    rows = [row(("3di", *point, n), listed(n % 4)) for n, point in enumerate(SURVEY)]
    header = f"{earlier}{''.join(axes)}property int label\n{views}end_header\n"
    assert relabel(tmp_path / "a.ply", tmp_path / "b.ply").read_bytes() == header.encode() + row(listed(2)) + b"".join(
        rows
    )
    with pytest.warns(ov.io.InputWarning, match="the element camera, views"):
        relabel(tmp_path / "a.ply", tmp_path / "b.las")


@pytest.mark.parametrize("line", ["{} {} {}\n", "  {}\t{}   {} \r\n\r\n"])
def test_a_long_text_cloud(tmp_path, monkeypatch, line):
    monkeypatch.setattr(bulk, "BLOCK", 200)
    monkeypatch.setattr(np, "loadtxt", None)
    (tmp_path / "a.ply").write_bytes(ply_header("ascii", 50) + "".join(line.format(*row) for row in SURVEY).encode())
    np.testing.assert_array_equal(points(tmp_path / "a.ply"), SURVEY)


def test_las_keeps_no_data_values_and_drops_the_index_of_copc(tmp_path):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.add_extra_dims([laspy.ExtraBytesParams("depth", "i2", "below", [0], [0.5], no_data=[-9999])])
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = (SURVEY % 100).T
    cloud.depth = np.arange(50.0)
    cloud.vlrs.insert(0, laspy.VLR("copc", 1, record_data=bytes(160)))
    cloud.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("copc", 1000, record_data=bytes(32)), laspy.VLR("someone", 1)])
    cloud.write(tmp_path / "a.copc.laz")
    after = laspy.read(relabel(tmp_path / "a.copc.laz", tmp_path / "b.laz"))
    depth, label = after.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    assert (depth.no_data, depth.description, after.depth[7], after.label[7]) == (-9999, b"below", 7, 7)
    assert label.max in (None, 49) and [record.user_id for record in after.evlrs] == ["someone"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.parametrize("ending", ["laz", "csv"])
def test_a_forked_process_reads_and_writes(tmp_path, ending):
    ov.io.write_table(
        path := tmp_path / f"a.{ending}", ov.io.Table(dict(zip("xyz", np.tile(SURVEY.T, 1100), strict=True)))
    )
    ov.io.read_table(path)
    child = multiprocessing.get_context("fork").Process(target=relabel, args=(path, tmp_path / f"b.{ending}"))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
