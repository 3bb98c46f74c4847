arbiter_sources = files()
arbiter_dependencies = []
