arbiter_sources = files('record_text.c')
arbiter_dependencies = []
