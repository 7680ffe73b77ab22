"""Sphinx's settings. Build from the project's root: sphinx-build -W -c docs . build/site

The root is the source folder, so that one link works in the repository and on the site.
"""

import os

import nlreg

project = "nlreg"
release = nlreg.__version__

extensions = ["myst_nb", "sphinx.ext.autodoc"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**.md", "vignettes/*.py"]
exclude_patterns = [".*", "build"]

myst_heading_anchors = 3

nb_custom_formats = {".py": ["jupytext.reads", {"fmt": "py:percent"}]}
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 300
nb_merge_streams = True
nb_output_stderr = "remove"  # progress bars
# The vignettes' kernels inherit this, and only the inline back end puts figures on the page.
os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"

# Docstrings mark code with single backticks.
default_role = "code"
smartquotes = False  # quoted words are often Python strings
add_module_names = False
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = "nlreg"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False


def hide_constructor(app, what, name, obj, options, signature, returns):
    """Fitting functions make the models and reports; users construct only the estimators."""
    if what == "class" and not name.startswith("nlreg.sklearn"):
        return "", None


def setup(app):
    app.connect("autodoc-process-signature", hide_constructor)
