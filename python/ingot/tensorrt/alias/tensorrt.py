"""With this folder on PYTHONPATH, `import tensorrt` gives Ingot's."""

import ingot.tensorrt

ingot.tensorrt.register()
