"""The authors' checkpoints: their layer names, and their query conventions. No other module knows of either.

Theirs differ from the paper's: the negative side is the one further left in the image, hands and the extended head
run backwards, the head's angle turns clockwise, and the normalised pose takes its joints in template pixels.
"""

import re
from functools import partial

import numpy as np

from ...body import BENDS, HEAD, JOINTS, PARTS, TORSO, P, axes, directions, kind_of
from ...errors import InputError
from ...io.files import PathLike
from ...io.pickles import read_weights
from ...queries import FIRST_JOINT, HEAD_EXTENSION, Queries
from ..stored import fill
from .encodings import VECTORS, encode, fans, onto_segments
from .model import TokenPoseModel
from .network import TokenPose

_LAYER = r"module\.transformer\.transformer\.layers\.(\d+)"
_RENAMES = (
    (r"(module\.pre_feature|cnn(\.stem)?)\.", "backbone."),
    (r"(backbone\.stage\d)\.stage\.", r"\1."),
    (r"vision_transformer\.pos_encoding|module\.transformer\.pos_embedding", "position"),
    (r"vision_transformer\.patch_embed\.proj|module\.transformer\.patch_to_embedding", "patches"),
    (r"(module\.transformer\.)?mlp_head", "head"),
    (r"vision_transformer\.(blocks\.\d+)\.(attn\.|mlp\.)?", r"\1."),
    (_LAYER + r"\.0\.fn\.norm", r"blocks.\1.norm1"),
    (_LAYER + r"\.0\.fn\.fn\.to_qkv", r"blocks.\1.qkv"),
    (_LAYER + r"\.0\.fn\.fn\.to_out\.0", r"blocks.\1.proj"),
    (_LAYER + r"\.1\.fn\.norm", r"blocks.\1.norm2"),
    (_LAYER + r"\.1\.fn\.fn\.net\.0", r"blocks.\1.fc1"),
    (_LAYER + r"\.1\.fn\.fn\.net\.3", r"blocks.\1.fc2"),
    (r"vision_transformer\.token_embed\.", "token.0."),
    (r"vision_transformer\.thickness_embed\.", "token.1."),
    (r"vision_transformer\.token(_embedding)?\.", "token."),
    (r"token\.embeddings\.before_concat", "token.0"),
    (r"token\.embeddings\.after_concat", "token.1"),
)

# Their T-pose, 382 x 388 pixels, with the left limbs on the image's left.
_SIZE = np.array([382, 388])
_JOINTS = {"head": (191, 30), "neck": (191, 65), "shoulder": (146, 80), "elbow": (98, 80), "wrist": (40, 80),
           "hand": (20, 80), "hip": (172, 210), "knee": (172, 282), "ankle": (172, 370), "heel": (144, 384),
           "toe": (178, 385)}  # fmt: skip
#: Distances from the axis to the negative and the positive edge, at five stations of our ``along``, on the left side.
_EDGES = {
    "torso": ((43, 41, 33, 37, 39), (43, 41, 33, 37, 39)),
    "upper_arm": ((13, 11, 10, 11, 13), (14, 13, 12, 8, 7)),
    "forearm": ((13, 13, 10, 7, 6), (7, 7, 6, 5, 4)),
    "hand": ((7, 9, 9, 9, 2), (5, 10, 13, 7, 3)),
    "thigh": ((17, 18, 15, 12, 10), (18, 18, 15, 14, 13)),
    "lower_leg": ((11, 14, 12, 9, 7), (12, 11, 9, 6, 6)),
    "foot": ((3, 3, 3, 3, 3), (4, 5, 10, 14, 14)),
}
_HEAD_RADII = (34, 18.4, 18, 21.2, 29, 21.2, 18, 18.4, 34)


def _read(path: PathLike) -> dict[str, np.ndarray]:
    weights = {}
    for name, value in read_weights(path, ("ema_model", "state_dict")).items():
        for pattern, replacement in _RENAMES:
            name = re.sub(f"^(?:{pattern})", replacement, name)
        weights[name] = value
    if "blocks.0.qkv.weight" not in weights:
        raise InputError(f"{path} holds weights, but not those of a TokenPose model")
    return weights


def pretrained_weights(path: PathLike) -> dict[str, np.ndarray]:
    """What any of their files, the COCO one too, gives a new training run: all but the embedding and the head."""
    return {
        name: value
        for name, value in _read(path).items()
        if name.startswith(("backbone", "blocks", "patches", "position"))
    }


def read_network(path: PathLike) -> TokenPose:
    """One of their jump-broadcast networks, with its EMA weights. The tensors' shapes say which variant it is."""
    weights = _read(path)
    # In every spelling, names sort as the layers run: each vector's own layers, then the joined ones.
    layers = sorted(name.removesuffix(".weight") for name in weights if re.fullmatch(r"token\..*weight", name))
    shapes = [weights[f"{layer}.weight"].shape for layer in layers]
    inputs = [size for _, size in shapes]
    if inputs[:1] in ([2], [23], [24]):
        encoding, concat_after = {2: "normalised_pose", 23: "extension", 24: "angle"}[inputs[0]], 0
    elif inputs[:1] == [len(JOINTS)] and 3 in inputs:
        encoding, concat_after = "angle" if 1 in inputs else "extension", inputs.index(3)
    else:
        raise InputError(
            f"{path} has no query embedding for the 20 jump joints; it can only be the start of a training run"
        )
    separate = concat_after * len(VECTORS[encoding])
    widths = [sum(size for size, _ in shapes[i:separate:concat_after]) for i in range(concat_after)]
    widths += [size for size, _ in shapes[separate:]]
    network = TokenPose(encoding, len(widths), concat_after, widths=widths)
    ours = [name for name, _ in network.embedding.named_parameters(prefix="embedding")]
    theirs = [f"{layer}.{kind}" for layer in layers for kind in ("weight", "bias")]
    names = dict(zip(theirs, ours, strict=False))
    return fill(network, {names.get(name, name): value for name, value in weights.items()}, path)


def _template_joints() -> np.ndarray:
    joints = np.array([_JOINTS[kind_of(name)] for name in JOINTS], float)
    right = np.char.startswith(JOINTS, "right")
    joints[right, 0] = _SIZE[0] - joints[right, 0]
    joints[JOINTS.index("right_toe"), 1] = 383
    return joints


def _on_template(queries: Queries) -> np.ndarray:
    """Queries in their conventions as normalised-pose input."""
    joints = _template_joints()
    ends, xy = axes(joints), np.zeros((len(queries), 2))
    for part in np.unique(queries.part[~queries.is_joint]):
        rows, kind, on_right = queries.part == part, kind_of(PARTS[part]), PARTS[part].startswith("right")
        along, across = queries.along[rows], queries.across[rows]
        start, end = ends[part]
        if part == HEAD:
            ray = np.column_stack([-np.sin(2 * np.pi * along), np.cos(2 * np.pi * along)])
            xy[rows] = end + (across * np.interp(along * 8, range(9), _HEAD_RADII))[:, None] * ray
            continue
        if kind == "hand":
            along, end = 1 - along, 2 * end - start
        upright = part == TORSO or kind in ("thigh", "lower_leg")
        negative, positive = (
            np.interp(along * 4, range(5), edge) for edge in _EDGES[kind][:: -1 if upright and on_right else 1]
        )
        direction = (1, 0) if upright else (0, -1 if kind == "foot" else 1)
        xy[rows] = (
            start
            + np.outer(along, end - start)
            + np.outer(across * np.where(across < 0, negative, positive), direction)
        )
    xy /= _SIZE
    xy[queries.is_joint] = joints[queries.part[queries.is_joint] - FIRST_JOINT]
    return xy


def translate(queries: Queries, joints: np.ndarray, anchors: np.ndarray, encoding: str) -> np.ndarray:
    """The input with which their weights mean the spots that our queries name, on a person with this pose."""
    direction = np.nan_to_num(directions(joints))
    fan = fans(joints, anchors)
    # They exchange the two shares for one direction of bend, and spread the weight evenly over the angle.
    exchanged = (np.conj(-direction[BENDS - 1]) * direction[BENDS + 1]).imag >= 0
    fan[:, :2], fan[:, 2] = np.where(exchanged[:, None], fan[:, 1::-1], fan[:, :2]), 1e-6
    right = 1j * direction[[*range(len(PARTS)), HEAD]]
    sign = np.concatenate(
        [np.where(np.where(right.real == 0, right.imag, right.real) >= 0, 1, -1), np.ones(len(JOINTS))]
    )
    sign[HEAD] = 1
    if encoding != "normalised_pose":
        folded = (fan[:, :2] >= 1).any(1)
        sign[BENDS + 1] = np.where(folded, sign[BENDS + 1], sign[BENDS - 1])
    straight = onto_segments(queries, fan)
    backwards = np.isin(straight.part, (HEAD, HEAD_EXTENSION, P["left_hand"], P["right_hand"]))
    theirs = Queries(
        straight.part, np.where(backwards, 1 - straight.along, straight.along), straight.across * sign[straight.part]
    )
    return _on_template(theirs) if encoding == "normalised_pose" else encode(theirs, encoding)


def load_authors_model(path: PathLike, flip_test: bool = True) -> TokenPoseModel:
    """One of their jump-broadcast checkpoints as a `Model` that takes our queries."""
    network = read_network(path)
    return TokenPoseModel(network, flip_test, partial(translate, encoding=network.config["encoding"]))
