# conda-forge only. Nothing here names a CPU or CUDA build: the solver picks CUDA where there is a driver.
name: jumpkp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.10
  - torchvision
  - detectron2
  - setuptools<81  # detectron2's model_zoo imports pkg_resources
  - timm
  - transformers>=5
  - safetensors
  - numpy
  - scipy
  - pandas
  - numba
  - opencv
  - pillow
  - av>=17
  - pycocotools
  - matplotlib-base
  - seaborn-base
  - jupyterlab
  - ipywidgets
  - papermill
  - nbconvert
  - tqdm
  - pip  # `make env` then installs jumpkp, with OpenVINO and the other small packages of pyproject.toml
