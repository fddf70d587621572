# The example record: a reading note on subspace activation patching, with its evidence.
example: true
default_profile: quick
