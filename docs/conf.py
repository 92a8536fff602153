"""Sphinx's settings. Build with ``sphinx-build -W docs docs/_build``."""

from importlib.metadata import version as installed_version

project = "sklearn_mrf"
copyright = "the sklearn_mrf developers"
release = installed_version("sklearn-mrf")

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
html_sidebars = {"*": [], "auto_examples/*": []}
html_theme_options = {"header_links_before_dropdown": 6}
