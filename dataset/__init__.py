"""The stored format: schema, record coding, manifests and storage."""
