# Coppice has Python load this in a task's worktree. It leads editable installs of the user's checkout, or of
# another task's, to the worktree's own files.
import os
import sys

MOVE = {}


def within(folder, path):
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


def checkout_of(path):
    if path.startswith(MOVE["siblings"]):
        return MOVE["siblings"] + path[len(MOVE["siblings"]):].split(os.sep)[0]
    roots = [root for root in MOVE["from"] if within(root, path)]
    if within(MOVE["state"], path):
        roots = [root for root in roots if within(MOVE["state"], root)]
    return max(roots, key=len) if roots else None


def is_installed(root, path):
    while len(path) > len(root):
        if os.path.basename(path) in ("site-packages", "dist-packages"):
            return True
        if any(os.path.exists(os.path.join(path, mark)) for mark in ("pyvenv.cfg", "conda-meta", "os.py")):
            return True
        path = os.path.dirname(path)
    return False


def own(value):
    if isinstance(value, list):
        return [own(item) for item in value]
    if not isinstance(value, str) or not os.path.isabs(value):
        return value
    path = os.path.realpath(value)
    root = checkout_of(path)
    if root in (None, MOVE["to"]) or is_installed(root, path) or os.path.basename(path) == "lib-dynload":
        return value
    return MOVE["to"] + path[len(root):]


class Metadata:
    """Finds the egg-info that setup.py develop leaves in the checkout, where git ignores it."""

    def __init__(self, folders):
        self.folders = folders

    def find_spec(self, *_):
        return None

    def find_distributions(self, context=None):
        from importlib import machinery, metadata

        search = metadata.DistributionFinder.Context(name=getattr(context, "name", None), path=self.folders)
        return machinery.PathFinder.find_distributions(search)


def redirect():
    left = [folder for folder in sys.path if own(folder) != folder]
    if left and sys.version_info >= (3, 8):
        sys.meta_path.append(Metadata(left))
    paths = []
    for folder in own(sys.path):
        if os.path.basename(folder) == "site-packages" and os.access(folder, os.R_OK):
            # flit installs a link to the package.
            for link in [entry.path for entry in os.scandir(folder) if entry.is_symlink()]:
                if own(link) != link:
                    paths.append(os.path.dirname(own(link)))
        paths.append(folder)
    sys.path[:] = paths
    # setuptools, hatch, pdm and scikit-build install finders, which keep their paths in dictionaries.
    finders = [module for name, module in sys.modules.items() if name.startswith("__editable__")] + sys.meta_path
    for finder in finders:
        for name, table in list(getattr(finder, "__dict__", {}).items()):
            if isinstance(table, dict) and not name.startswith("__"):
                table.update({key: own(value) for key, value in table.items()})


def load_hidden_sitecustomize():
    from importlib import machinery, util

    here = os.path.dirname(os.path.abspath(__file__))
    # A task inside a task has its parent's copy of this file on the path too.
    sys.path[:] = [folder for folder in sys.path if os.path.basename(folder) != os.path.basename(here)]
    spec = machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        sys.modules["sitecustomize"] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if sys.version_info >= (3, 6):
    redirect()
    if __name__ == "sitecustomize":
        load_hidden_sitecustomize()
