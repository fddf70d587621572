# This file marks the root of a claimbook record. Every setting is optional.

# The profile that `claimbook verify` runs unless it is given one.
# default_profile: quick
