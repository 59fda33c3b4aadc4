"""All of the product's Cypher, as named whole queries behind functions with typed results.

A function that reads takes a `Reader`, which is the database or an open transaction. A function that writes
takes a `Transaction` from `Database.execute_write`.
"""
