"""The default tracker's thresholds."""

from dataclasses import dataclass

from .background import PIXELS


@dataclass(frozen=True)
class TrackerSettings:
    """Times are seconds of the clip's own time, and colour distances are in CIE Lab.

    A pose's score, from 0 to 1, is the mean confidence of its limb joints. Its match is that score, lowered where the
    pose is far from the predicted place or size, or unlike the athlete in colour.
    """

    #: The match from which one pass a frame is enough.
    one_pass: float = 0.75
    #: The match under which the second pass gets more contrast, and from which no further rotation is tried.
    clear: float = 0.7
    #: The match under which a frame is doubtful: other rotations are tried, and it is followed from the other side too.
    doubtful: float = 0.55
    #: The match under which the whole picture is searched too, and which a pose needs after `patience` in doubt.
    weak: float = 0.3
    #: The match under which a frame is left empty.
    lost: float = 0.12
    #: Degrees from the predicted rotation that are tried in a doubtful frame, in this order.
    rotations: tuple[float, ...] = (60, -60, 180, 120, -120)
    #: The mean number of passes a frame beyond which no other rotations are tried.
    passes_a_frame: float = 2.3
    #: How long an unseen athlete is looked for on their path.
    patience: float = 0.35
    #: For how many frames a doubtful athlete is followed by their movement against the background alone.
    longest_doubt: int = 75
    #: How far ahead the path is predicted.
    horizon: float = 0.2
    #: The shortest and the longest wait between runs of the person detector for a lost athlete.
    search_interval: tuple[float, float] = (0.35, 1.5)
    #: The fastest that an athlete leaves their predicted path, in crop widths a second.
    top_speed: float = 2.0
    #: The colour distance beyond which a person is somebody else.
    other_person: float = 22.0
    #: The time over which changed colours come to be usual, as after a step into the shade.
    adaptation: float = 3.0
    #: The most frames of a shot in which the person detector looks for the athlete to start from.
    key_frames: int = 4
    #: The speed against the background, in body lengths a second, from which no further key frame is looked at.
    athletic_speed: float = 1.5
    #: The factor by which a pose's size may differ from that of the poses around it.
    size_change: float = 1.6
    #: The least share of the extent of the poses around it that a doubtful pose must span.
    least_extent: float = 0.7
    #: The longest gap that is filled in.
    longest_fill: float = 0.2
    #: The pixels to which frames are scaled to find the camera's motion.
    camera_pixels: int = PIXELS
    #: The time between measurements of how busy the picture is.
    activity_interval: float = 0.09
    #: The most bytes of decoded frames that are kept, to spare decoding them again.
    kept_bytes: float = 150e6


BEST = TrackerSettings()
#: For the effort "fast", whose network is less often sure. A second pass of it gains little.
FAST = TrackerSettings(
    one_pass=0.35, clear=0.45, doubtful=0.35, weak=0.2, lost=0.08, rotations=(60, -60), passes_a_frame=1.3,
    camera_pixels=57_600, activity_interval=0.19,
)  # fmt: skip
