load_from:
  - python_module:
      module_name: vpdm_assets.definitions
      location_name: vpdm
