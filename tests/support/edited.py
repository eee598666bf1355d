"""`python edited.py EDITS CODE` runs code on a product whose source is edited as it is imported.

The files stay as they are, so the kernels that are compiled for them still serve.
"""

import json
import sys
from importlib.machinery import SourceFileLoader

edits, code = json.loads(sys.argv.pop(1)), sys.argv.pop(1)
get_code = SourceFileLoader.get_code


def get_edited_code(loader, name):
    if not (own := [(old, new) for path, old, new in edits if loader.path.endswith(f"/models/{path}")]):
        return get_code(loader, name)
    text = loader.get_source(name)
    for old, new in own:
        assert old in text, (name, old)
        text = text.replace(old, new)
    return loader.source_to_code(text, loader.path)


SourceFileLoader.get_code = get_edited_code
exec(code)
