site_name: zemach
site_description: Amplitude fits and yield fits of hadron decays, from one analysis file
use_directory_urls: false  # so that the site can be read from disk

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site

extra_css: [tables.css]
exclude_docs: write_reference.py

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - toc: {permalink: true}

nav:
  - Home: index.md
  - Start:
      - Installing: installing.md
      - Tutorial: tutorial.md
      - Examples: examples.md
      - The analysis file: analysis-file.md
      - Terms: terms.md
      - Coming from other programs: coming-from.md
  - Events:
      - Data files: files.md
      - Samples: samples.md
      - Selection: selection.md
  - Models:
      - Models: models.md
      - Dalitz models: dalitz.md
      - Cascades: cascades.md
      - Lineshapes: lineshapes.md
      - CP violation: cp.md
      - Decay time and mixing: decay-time.md
      - Your own physics: own-physics.md
      - The library: library.md
      - Conventions: conventions.md
  - Results:
      - Fits: fits.md
      - Measurements: measurements.md
      - Upper limits: upper-limits.md
      - Alternatives: alternatives.md
      - Toys: toys.md
      - Systematic errors: systematics.md
      - Statistics: statistics.md
      - Blinding: blinding.md
      - The report: report.md
  - Use:
      - Running: running.md
      - Notebooks: notebooks.md
      - Speed: speed.md
      - Sizes and memory: limits.md
      - Upgrading: upgrading.md
  - Reference:
      - Keys of the file: reference.md
      - Python interface: python.md
      - Architecture: architecture.md
      - The engine: engine.md
