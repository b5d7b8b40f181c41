"""This package takes a scan apart. A surface there is thin, connected, and agrees with its points' normals.

After a depth camera's `steps` are smoothed out, `levels` thins the cloud until its neighbourhoods show surfaces, and
further. On each level, `growing` spreads regions from flat spots, with the simplest of the `shapes` that fits them;
`guesses` starts each kind. `assignment` lets the regions compete for their borders, `merging` joins those that are one
surface, `layers` splits those that are two, and `volumes` drops those that are none. `course` runs all this, and
`surface` makes the fits.
"""
