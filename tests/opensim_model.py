"""Run as a script on an export's stem: OpenSim loads the files, and drives a small model with Pose2Sim's names.

OpenSim runs in a process of its own, since it brings its own BLAS and writes a log into the working folder.
"""

import json
import sys
from pathlib import Path

import numpy as np
import opensim as osim

ORIGIN = (0.0, 0.0, 0.0)
#: Turns of a hinge's frame. As in Pose2Sim's models, all hinges turn about +Z, but the knee about -Z.
ABOUT_Z, ABOUT_MINUS_Z, ABOUT_Y = ORIGIN, (0.0, np.pi, 0.0), (-np.pi / 2, 0.0, 0.0)


def build():
    """The figure of `figures.side_on` at 200 pixels a metre. It faces +X, with its right side at +Z."""
    model = osim.Model()

    def body(kind, names, parent, place, turn, markers):
        child = osim.Body(f"{names[0]}_body", 1.0, osim.Vec3(0), osim.Inertia(1))
        joint = kind(
            f"{names[0]}_joint", parent, osim.Vec3(*place), osim.Vec3(*turn), child, osim.Vec3(0), osim.Vec3(*turn)
        )
        for index, name in enumerate(names):
            joint.upd_coordinates(index).setName(name)
        model.addBody(child)
        model.addJoint(joint)
        for name, spot in markers.items():
            model.addMarker(osim.Marker(name, child, osim.Vec3(*spot)))
        return child

    def hinge(name, parent, place, markers, turn=ABOUT_Z):
        return body(osim.PinJoint, [name], parent, place, turn, markers)

    plane = body(osim.PlanarJoint, ["pelvis_tilt", "pelvis_tx", "pelvis_ty"], model.getGround(), ORIGIN, ORIGIN, {})
    trunk = {"Hip": (-0.06, -0.08, 0), "Neck": (-0.06, 0.445, 0), "Head": (-0.06, 0.655, 0)}
    pelvis = hinge("pelvis_rotation", plane, ORIGIN, trunk, ABOUT_Y)
    for side, z in (("r", 1), ("l", -1)):
        s = side.upper()
        thigh = hinge(f"hip_flexion_{side}", pelvis, (-0.06, -0.08, 0.095 * z), {f"{s}Hip": ORIGIN})
        shin = hinge(f"knee_angle_{side}", thigh, (0, -0.38, 0), {f"{s}Knee": ORIGIN}, ABOUT_MINUS_Z)
        foot = {f"{s}Ankle": ORIGIN, f"{s}Heel": (0, -0.04, 0), f"{s}BigToe": (0.16, -0.04, 0)}
        hinge(f"ankle_angle_{side}", shin, (0, -0.37, 0), foot)
        arm = hinge(f"arm_flex_{side}", pelvis, (-0.06, 0.395, 0.185 * z), {f"{s}Shoulder": ORIGIN})
        hinge(f"elbow_flex_{side}", arm, (0, -0.26, 0), {f"{s}Elbow": ORIGIN, f"{s}Wrist": (0, -0.23, 0)})
    model.finalizeConnections()
    # The solver starts half-way between the two directions. From one, a symmetric pose gives no pull to the other.
    model.getCoordinateSet().get("pelvis_rotation").setDefaultValue(np.pi / 2)
    return model


def columns(table):
    values = table.getMatrix().to_numpy()
    return {"time": list(table.getIndependentColumn())} | dict(
        zip(table.getColumnLabels(), values.T.tolist(), strict=True)
    )


def run(stem):
    trc, mot, model = f"{stem}_markers.trc", f"{stem}_angles.mot", build()
    state = model.initSystem()
    reference = osim.MarkersReference(trc, osim.SetMarkerWeights())
    result = {
        "markers": list(reference.getMarkerTable().getColumnLabels()),
        "marker_data_frames": osim.MarkerData(trc).getNumFrames(),
        "storage_rows": osim.Storage(mot).getSize(),
        "trc": columns(osim.TimeSeriesTableVec3(trc).flatten()),
        "mot": columns(osim.TimeSeriesTable(mot)),
    }
    radians = osim.TimeSeriesTable(mot)
    model.getSimbodyEngine().convertDegreesToRadians(radians)
    radians, posed = columns(radians), {marker.getName(): [] for marker in model.getMarkerSet()}
    for row in range(len(radians["time"])):
        for coordinate in model.getCoordinateSet():
            coordinate.setValue(state, radians[coordinate.getName()][row], False)
        model.realizePosition(state)
        for marker in model.getMarkerSet():
            posed[marker.getName()].append(marker.getLocationInGround(state).to_numpy().tolist())

    tool = osim.InverseKinematicsTool()
    tool.setModel(model)
    tool.setMarkerDataFileName(trc)
    tool.setEndTime(radians["time"][-1])  # by default it stops at 2 s
    tool.setOutputMotionFileName(f"{stem}_ik.mot")
    tool.run()
    return result | {"posed": posed, "ik": columns(osim.TimeSeriesTable(f"{stem}_ik.mot"))}


if __name__ == "__main__":
    osim.Logger.setLevelString("Warn")
    Path("opensim.json").write_text(json.dumps({stem: run(stem) for stem in sys.argv[1:]}))
