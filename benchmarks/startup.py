"""Time each command as a whole process, from an empty cache, and print a Markdown table. Install the wheel first."""

import tempfile
import time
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
    "depth photos/0.jpg photos/1.jpg -o depth-{run}.npy",
    "motions photos",
    "stitch photos -o panorama.jpg",
    "reconstruct photos -o model-{run}",
    "demo -o demo-{run}",
    "warmup",
]


def write_inputs(folder: Path) -> None:
    np.savetxt(folder / "matches.txt", np.hstack(ov.synthetic.homography(1000).data))
    np.savetxt(folder / "views.txt", np.hstack(ov.synthetic.fundamental(1000).data))
    np.save(folder / "cloud.npy", ov.synthetic.plane(100_000).data[0])
    ov.io.write_image(folder / "discs.png", drawing([ov.Circle((200, 200), 80), ov.Circle((450, 300), 50)]))
    (folder / "photos").mkdir()
    for index, view in enumerate(ov.synthetic.render_views(6)):
        ov.io.write_image(folder / "photos" / f"{index}.jpg", view.image)


def seconds(command: str, folder: Path, cache: Path) -> float:
    start = time.perf_counter()
    processes.outvote(folder, command, OUTVOTE_CACHE_DIR=str(cache))
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        print("\n### Start-up\n\n| Command | First run, s | Later, s |\n|---|---|---|")
        for command in COMMANDS:
            first, later = (seconds(command.format(run=run), folder, folder / "cache") for run in range(2))
            print(f"| `outvote {command.partition(' -o')[0]}` | {first:.1f} | {later:.2f} |", flush=True)
        print(f"\nThese commands compiled {len(list(folder.glob('cache/*')))} functions.")


if __name__ == "__main__":
    main()
