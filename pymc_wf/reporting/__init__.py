"""From a result to words and pictures. Only the result is needed, so a reopened file serves as well."""
