channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - jinja2==3.1.*
      - matplotlib==3.11.*
      - mlxtend==0.25.*
      - numpy==2.4.*
      - pandas==3.1.*
      - pooch==1.9.*
      - pydantic==2.14.*
      - safetensors==0.8.*
      - scikit-learn==1.9.*
      - scipy==1.17.*
      - seaborn==0.13.*
      - torch==2.13.0
      - tqdm==4.70.*
