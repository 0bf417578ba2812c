project = "lssvm_fast"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"
suppress_warnings = ["ref.ref"]  # inherited docstrings point into scikit-learn's manual
napoleon_use_ivar = True
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator"}


def setup(app):
    # scikit-learn adds these methods to each class, with links into its own manual.
    app.connect("autodoc-skip-member", lambda app, what, name, obj, skip, options: skip or name.endswith("_request"))
