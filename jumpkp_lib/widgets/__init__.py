"""Interactive probes for JupyterLab. Each has a still picture for reports."""
