# Uses a HolmesGPT toolset file as it is. The model comes from INQUEST_MODEL or a provider's key variable.
#   inquest serve --config examples/tools/holmes/inquest.yaml
include:
  # The file states no effect, so without this every tool in it would ask for approval.
  - {path: toolsets.yaml, effect: read}
