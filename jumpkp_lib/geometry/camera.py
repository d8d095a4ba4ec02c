"""A camera that turns about its own centre and zooms, fitted to the motion of the background."""

#: The picture is divided into this many cells each way.
CELLS = 4
#: One frame's flow. A line for each cell holds its background corners' mean x and y (midway between this frame and
#: the last), their mean step in x and y, and their number; NaN without any. The last line holds the picture's width
#: and height, its largest local change in grey levels, and the numbers of corners tried and followed.
FLOW_SHAPE = (CELLS**2 + 1, 5)
