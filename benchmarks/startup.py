"""Take the CPU time of whole processes, from an empty cache, and print a Markdown table. Install the wheel first."""

import resource
import tempfile
from pathlib import Path

import numpy as np
import processes

import outvote as ov
from outvote.synthetic.drawings import drawing

COMMANDS = [
    "--help",
    "fit homography matches.txt",
    "fit fundamental views.txt",
    "fit plane cloud.npy",
    "select fundamental,homography views.txt",
    "compare homography matches.txt",
    "segment plane cloud.npy",
    "lines photos/0.jpg",
    "segments photos/0.jpg",
    "circles discs.png",
    "ellipses discs.png",
    "match photos/0.jpg photos/1.jpg",
    "depth photos/0.jpg photos/1.jpg -o depth.npy",
    "motions photos",
    "stitch photos -o panorama.jpg",
    "reconstruct photos -o model",
    "demo -o demo",
    "warmup",
]
SCRIPT = """import numpy as np, outvote as ov
rows = np.loadtxt("matches.txt")
print(ov.fit(ov.Homography, rows[:, :2], rows[:, 2:]).model.matrix)"""
# These are the arguments of `peer_scripts.py` that do the same.
PEERS = {
    SCRIPT: "homography matches.txt",
    "fit homography matches.txt": "homography matches.txt",
    "lines photos/0.jpg": "lines photos/0.jpg",
    "circles discs.png": "circles discs.png",
    "match photos/0.jpg photos/1.jpg": "match photos/0.jpg photos/1.jpg",
}
PEER_SCRIPTS = str(Path(__file__).with_name("peer_scripts.py"))
RUNS = 5  # of a job that has a peer


def write_inputs(folder: Path) -> None:
    np.savetxt(folder / "matches.txt", np.hstack(ov.synthetic.homography(100).data))
    np.savetxt(folder / "views.txt", np.hstack(ov.synthetic.fundamental(1000).data))
    np.save(folder / "cloud.npy", ov.synthetic.plane(100_000).data[0])
    ov.io.write_image(folder / "discs.png", drawing([ov.Circle((200, 200), 80), ov.Circle((450, 300), 50)]))
    (folder / "photos").mkdir()
    for index, view in enumerate(ov.synthetic.render_views(6)):
        ov.io.write_image(folder / "photos" / f"{index}.jpg", view.image)


def seconds(folder: Path, *arguments: str) -> float:
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    processes.python(folder, *arguments, OUTVOTE_CACHE_DIR=str(folder / "cache"))
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def row(job: str, folder: Path) -> str:
    name = "A script that fits a homography" if job == SCRIPT else f"`outvote {job.partition(' -o')[0]}`"
    ours = ["-c", job] if job == SCRIPT else ["-m", "outvote", *job.split()]
    if job not in PEERS:
        return f"| {name} | {seconds(folder, *ours):.2f} | |"
    turns = [(seconds(folder, *ours), seconds(folder, PEER_SCRIPTS, *PEERS[job].split())) for _ in range(RUNS)]
    return "| {} | {:.2f} | {:.2f} |".format(name, *np.median(turns, axis=0))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        print("\n### Start-up\n\n| Job | Outvote, s | OpenCV, s |\n|---|---|---|")
        for job in SCRIPT, *COMMANDS:
            print(row(job, folder), flush=True)
        print(f"\nThese jobs compiled {len(list(folder.glob('cache/*')))} functions.")


if __name__ == "__main__":
    main()
