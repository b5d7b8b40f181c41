"""Draw the pictures of docs/gallery.md, all from generated data: python examples/gallery.py docs/images"""

import sys
from pathlib import Path

import numpy as np

import outvote as ov
from outvote.synthetic.drawings import drawing


def one_model(figure):
    scene = ov.synthetic.ellipse(600, outliers=0.7, noise=2.0, seed=4)
    ov.plot.overview(ov.fit(ov.Ellipse, *scene.data), *scene.data, figure=figure)


def several_models(figure):
    parts = [ov.synthetic.line(seed=0), ov.synthetic.line(seed=2), ov.synthetic.circle(seed=1)]
    (points,) = ov.synthetic.combine(parts).data
    ov.plot.segmentation(ov.segment([ov.Line, ov.Circle], points), points, ax=figure)


def shapes_in_images(figure):
    discs = [ov.Circle(center, radius) for center, radius in [((150, 160), 90), ((270, 230), 70), ((500, 330), 110)]]
    image, photo = drawing(discs, noise=10), ov.synthetic.render_views(1)[0].image
    left, right = figure.subplots(1, 2)
    ov.plot.detections(image, ov.hough.circles(image), ax=left)
    ov.plot.detections(photo, ov.hough.segments(photo), ax=right)


def depth(figure):
    first, second = (view.image for view in ov.synthetic.render_views(2, step=3.0))
    left, right = figure.subplots(1, 2)
    left.imshow(np.asarray(first))
    left.set_axis_off()
    ov.plot.depth_map(ov.stereo.depth_from_photos(first, second), ax=right)


if __name__ == "__main__":
    for draw in (one_model, several_models, shapes_in_images, depth):
        with ov.plot.figure(
            Path(sys.argv[1]) / f"gallery-{draw.__name__.replace('_', '-')}.jpg", (10, 4.2), 100
        ) as figure:
            draw(figure)
