from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports within functions and those for type checking count too."""
    graph = grimp.build_graph("clickrank", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # A circle raises, and is named.
    assert order.index("clickrank.errors") < order.index("clickrank.logs.log")
