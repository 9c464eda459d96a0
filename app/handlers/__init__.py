"""Operations that draw on several layers."""
