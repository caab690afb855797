"""Every option, declared once. Nothing here imports a heavy library."""
