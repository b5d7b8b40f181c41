"""This package takes a scan apart. A surface there is thin, connected, and agrees with its points' normals.

`levels` thins the cloud until its neighbourhoods show surfaces, and further. On each level, `growing` spreads regions
from flat spots, with the simplest of the `shapes` that fits them; `guesses` starts each kind. `assignment` lets the
regions compete for their borders, and `merging` joins those that are one surface. `course` runs these steps, and
`surface` makes the fits.
"""
