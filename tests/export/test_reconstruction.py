import dataclasses
import itertools
from pathlib import Path

import numpy as np
import pytest
import trimesh
from matplotlib.figure import Figure
from PIL import Image
from small_model import K, make_model

import outvote as ov
from outvote.export import folder, previews

MODEL = make_model()


@pytest.fixture
def out(tmp_path):
    ov.export.write_reconstruction(MODEL, tmp_path)
    return tmp_path


def snapshot(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "camera",
    [
        ov.Camera(K),
        ov.Camera(K, (-0.1, 0.02, 0.001, 0.002)),
        ov.Camera(K, (-0.1, 0.02, 0.001, 0.002, 0.3)),
        ov.Camera.fisheye(K, (0.1, 0.02, 0.01, 0.003)),
    ],
)
def test_pycolmap_reads_the_model(tmp_path, camera):
    pycolmap, model = pytest.importorskip("pycolmap"), make_model(camera)
    ov.export.write_colmap(tmp_path, model)
    read = pycolmap.Reconstruction(tmp_path)
    assert read.cameras[1].principal_point_x == 320  # the middle of 640 pixels, counted from the corner
    for number, view in enumerate(model.views, 1):
        assert read.images[number].name == view.name
        np.testing.assert_allclose(read.images[number].projection_center(), view.center, atol=1e-9)
    read.update_point_3d_errors()
    assert read.compute_mean_reprojection_error() < 1e-6
    assert read.compute_num_observations() == 120
    assert read.points3D[50].color.tolist() == [147, 148, 149] and read.points3D[50].track.length() == 3


def test_trimesh_reads_the_cloud(out):
    cloud = trimesh.load(out / "dense.ply")
    np.testing.assert_allclose(cloud.vertices, MODEL.dense.points, atol=1e-6)
    np.testing.assert_array_equal(cloud.colors[:, :3], MODEL.dense.colors)


def test_pygltflib_reads_the_mesh(out):
    gltf = pytest.importorskip("pygltflib").GLTF2().load(out / "mesh.glb")
    (primitive,) = gltf.meshes[0].primitives

    def values(index, dtype):
        view = gltf.bufferViews[gltf.accessors[index].bufferView]
        return np.frombuffer(gltf.binary_blob()[view.byteOffset : view.byteOffset + view.byteLength], dtype)

    (patch,) = MODEL.mesh
    np.testing.assert_array_equal(values(primitive.attributes.POSITION, "<f4"), patch.vertices.ravel())
    np.testing.assert_array_equal(values(primitive.indices, "<u4"), patch.faces.ravel())
    np.testing.assert_array_equal(values(primitive.attributes.TEXCOORD_0, "<f4")[1::2], [1, 1, 0, 0])  # v runs down
    assert gltf.images[0].mimeType == "image/jpeg"


def test_vtk_reads_the_vrml(out):
    importer = pytest.importorskip("vtkmodules.vtkIOImport").vtkVRMLImporter()
    importer.SetFileName(str(out / "vrml" / "mesh.wrl"))
    importer.Update()
    mapper = importer.GetRenderer().GetActors().GetLastActor().GetMapper()
    mapper.Update()
    surface = mapper.GetInput()
    assert surface.GetNumberOfPolys() == 2 and surface.GetBounds() == (-1, 1, -1, 1, 0, 0)
    assert surface.GetPointData().GetTCoords().GetTuple(2) == (1, 1)
    assert 'url "mesh-0.jpg"' in (out / "vrml" / "mesh.wrl").read_text()
    assert Image.open(out / "vrml" / "mesh-0.jpg").size == (32, 32)


def test_the_plan_shows_every_camera_and_point():
    ax = ov.plot.reconstruction(MODEL, ax=Figure().add_subplot())
    np.testing.assert_allclose([line.get_xydata()[0] for line in ax.lines], [view.center[::2] for view in MODEL.views])
    assert len(ax.collections[0].get_offsets()) == 50


def test_a_new_run_replaces_all_old_results_and_nothing_else(out):
    (out / "notes.txt").write_text("mine")
    ov.export.write_reconstruction(dataclasses.replace(MODEL, dense=None, mesh=()), out)
    assert {path.name for path in out.iterdir()} == {".outvote", "colmap", "sparse.ply", "index.html", "notes.txt"}


@pytest.mark.parametrize("name", ["index.html", "colmap/project.ini", "vrml/mesh-0.jpg"])
def test_foreign_and_edited_files_are_kept(out, name):
    (out / name).write_text("mine")
    before = snapshot(out)
    with pytest.raises(FileExistsError, match=name):
        ov.export.write_reconstruction(MODEL, out)
    assert snapshot(out) == before


def test_a_failed_write_leaves_the_old_results(out, monkeypatch):
    before = snapshot(out)
    monkeypatch.setattr(folder, "write_viewer", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ov.export.write_reconstruction(make_model(ov.Camera(K, (0.1, 0, 0, 0))), out)
    assert snapshot(out) == before


@pytest.mark.parametrize("moves", [0, 3, 7, 11])
def test_an_interruption_among_the_last_moves_leaves_the_old_results(out, monkeypatch, moves):
    def results():
        return {path: content for path, content in snapshot(out).items() if folder.PRIVATE not in path.parts}

    def interrupted(source, target):
        rename(source, target)
        if next(calls) == moves:
            raise KeyboardInterrupt

    before, rename, calls = results(), Path.rename, itertools.count()
    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ov.export.write_reconstruction(make_model(ov.Camera(K, (0.1, 0, 0, 0))), out)
    assert results() == before and folder.check_results_folder(out)


def test_trimesh_reads_one_surface_from_the_obj(tmp_path):
    (square,) = MODEL.mesh
    halves = [dataclasses.replace(square, faces=square.faces[k : k + 1], normals=np.eye(3)[[2] * 4]) for k in (0, 1)]
    ov.export.write_obj(tmp_path / "my mesh.obj", halves)
    assert (tmp_path / "my mesh.obj").read_text().count("\nv ") == 4
    parts = list(trimesh.load(tmp_path / "my mesh.obj").geometry.values())
    assert sum(part.area for part in parts) == 4 and len(parts) == 2
    for part in parts:
        np.testing.assert_allclose(part.visual.uv, (part.vertices[:, :2] + 1) / 2)
        np.testing.assert_allclose(part.vertex_normals, [[0, 0, 1]] * 3)
        np.testing.assert_array_equal(part.visual.material.image, square.texture)


def test_trimesh_reads_the_gltf_with_its_texture_unchanged(out):
    (part,), (square,) = trimesh.load(out / "mesh.glb").geometry.values(), MODEL.mesh
    np.testing.assert_allclose(part.visual.uv, square.uv)
    np.testing.assert_array_equal(part.visual.material.baseColorTexture, square.texture)


def test_a_cloud_keeps_its_normals(tmp_path):
    normals = MODEL.dense.points / np.linalg.norm(MODEL.dense.points, axis=1, keepdims=True)
    ov.export.write_ply(tmp_path / "cloud.ply", dataclasses.replace(MODEL.dense, normals=normals))
    with open(tmp_path / "cloud.ply", "rb") as stream:
        np.testing.assert_allclose(trimesh.exchange.ply.load_ply(stream)["vertex_normals"], normals, atol=1e-6)


@pytest.mark.parametrize(
    "change", [{"faces": np.array([[0, 1, 4]])}, {"faces": np.array([[0, 1, -1]])}, {"uv": np.zeros((3, 2))}]
)
def test_a_patch_whose_fields_disagree_is_refused(change):
    with pytest.raises(ValueError, match="A patch needs"):
        dataclasses.replace(MODEL.mesh[0], **change)


def test_the_page_gets_a_lighter_copy_of_a_large_mesh(monkeypatch):
    monkeypatch.setattr(previews, "MOST_FACES", 1000)
    monkeypatch.setattr(previews, "MOST_TEXELS", 256)
    (square,) = MODEL.mesh
    vertices, faces = square.vertices, square.faces
    for _ in range(5):
        vertices, faces = trimesh.remesh.subdivide(vertices, faces)
    (light,) = previews.lightened([ov.reconstruction.Patch(vertices, faces, (vertices[:, :2] + 1) / 2, square.texture)])
    assert len(light.faces) <= 1000 < len(faces) and light.texture.shape == (16, 16, 3)
    assert trimesh.Trimesh(light.vertices, light.faces).area == pytest.approx(4)
    np.testing.assert_allclose(light.uv, (light.vertices[:, :2] + 1) / 2)


def test_a_rough_mesh_is_lightened_too_and_its_seams_stay_closed(monkeypatch):
    monkeypatch.setattr(previews, "MOST_FACES", 2000)
    ball = trimesh.creation.icosphere(5)
    vertices = ball.vertices * np.random.default_rng(0).uniform(0.97, 1.03, (len(ball.vertices), 1))
    mesh = []
    for half in (ball.triangles_center[:, 2] > 0, ball.triangles_center[:, 2] <= 0):
        used, faces = np.unique(ball.faces[half], return_inverse=True)
        uv = (ball.vertices[used, :2] + 1) / 2
        mesh.append(ov.reconstruction.Patch(vertices[used], faces.reshape(-1, 3), uv, MODEL.mesh[0].texture))
    light = list(previews.lightened(mesh))
    shape = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate([p.vertices[p.faces] for p in light])))
    assert 1000 < len(shape.faces) <= 2000 and shape.volume == pytest.approx(ball.volume, rel=0.05)
    assert sorted(shape.edges.tolist()) == sorted(shape.edges[:, ::-1].tolist())  # so no edge is a border
    for patch in light:
        np.testing.assert_allclose(patch.uv, (patch.vertices[:, :2] + 1) / 2, atol=0.05)
