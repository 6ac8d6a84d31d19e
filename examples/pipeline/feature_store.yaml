project: embeddings
provider: local
registry: data/registry.db
entity_key_serialization_version: 3
online_store:
  type: sqlite
  path: data/online.db
offline_store:
  type: pennon.feast.LanceOfflineStore
  catalogs:
    lake:
      type: dir
      root: ${LAKE}
