previous_digest: 2215e484d1d82e620d7fe2855bf63063de651552d53cfe5f33176632c46afb5c
previous_text: The tidal range is 2.5 m
text: The range of the tide is 2.5 m
