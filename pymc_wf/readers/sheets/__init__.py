"""Any table as it was typed: its lines, header, cells and dates. Nothing here knows of alleles."""
