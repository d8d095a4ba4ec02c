"""The timings that `07_speed` runs. Nothing in `jumpkp_lib` imports them."""
