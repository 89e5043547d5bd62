"""Other libraries' fits. A folder has a library's name, and loads when its objects show up."""

import pkgutil

from broompy.dispatch import PLUGINS
from broompy.foreign import shapes  # noqa: F401

PLUGINS.update({m.name: f"{__name__}.{m.name}" for m in pkgutil.iter_modules(__path__) if m.ispkg})
