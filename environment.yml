# conda env create -f environment.yml && conda activate f3nb && f3nb lab
name: f3nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - alembic>=1.13
  - anywidget>=0.9
  - ipython>=7.34
  - ipywidgets>=7.7
  - jupyterlab>=4.2
  - matplotlib-base>=3.8.4
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2.2
  - pyarrow>=18
  - pygraphviz>=2.0
  - python-graphviz>=0.20
  - scikit-learn>=1.5
  - sqlalchemy>=2.0.30
  - pip
  # f3nb itself, and whatever else pyproject.toml lists for it and its tests.
  - pip:
      - --editable .[dev]
