"""What reports call their totals."""

TOTAL_WORD = (
    r"(?i:(grand |sub-?|sous-|sub )?tota(l[ei]?|ls|les|ux|is|al|lt)( g[eé]n[eé]ral| geral)?"
    r"|sum|summa|summary|overall|(gesamt|zwischen)?summe|(ins)?gesamt(ergebnis)?|razem|suma|łącznie"
    r"|celkem|spolu|toplam|yhteensä|i alt|összesen|σύνολο|итого?|всего|усього|jumlah|tổng( cộng)?"
    r"|[合总總小][计計]|総計|합계|총계|소계|รวม|ทั้งหมด|कुल|الإجمالي|المجموع|סה.כ)"
)
TITLE = rf"{TOTAL_WORD}\s*([:：(]|[-–—] ).*"  # noqa: RUF001
"""Like `Total: Account`."""
