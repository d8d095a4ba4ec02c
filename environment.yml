# conda-forge only. Nothing here names a CPU or CUDA build: the solver picks CUDA where a driver is present.
name: jumpkp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - pytorch>=2.10
  - torchvision
  - detectron2
  - setuptools<81  # detectron2's model_zoo imports pkg_resources
  - numpy
  - scipy
  - pandas
  - numba
  - opencv
  - pillow
  - av
  - transformers
  - timm
  - safetensors
  - matplotlib-base
  - seaborn-base
  - jupyterlab
  - ipywidgets
  - papermill
  - nbconvert
  - pycocotools
  - tqdm
