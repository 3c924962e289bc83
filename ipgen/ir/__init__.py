"""The intermediate representation: predicated SSA over exact integers, with structured loops."""
