"""Charts and pages, for any model.

Content is written once, as data (`chart`, `page`, `numbers`, `thinning`), and has two renderers:
`render.html.render(page)` for a self-contained web page, and `render.figures.draw(chart)` and
`render.figures.save_figures(page, folder)` for matplotlib. Only the latter imports matplotlib.
`curves` and `quantities` make charts, tables and sections from any summary group.
"""
