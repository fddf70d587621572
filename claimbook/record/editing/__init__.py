"""Operations that create or modify a record's files."""
