"""The German phrases that the graders look for, by their role in a reply. `Words` describes each role."""

from medqa_pipeline.grading.languages.roles import Words

WORDS = Words(
    answer="antwort|antworten|lösung|richtige antwort|richtigen antworten|richtige antworten|korrekte antwort"
    "|korrekten antworten|endgültige antwort|richtige option|korrekte option|richtige wahl|richtige lösung|meine wahl"
    "|richtige antwortmöglichkeit|richtige antwortoption",
    choose="wähle|wähle ich|wählen|mich für|tippe auf|tendiere zu|ich denke"
    "|ich glaube|spricht für|sprechen für|entspricht|bleibt nur|es bleibt",
    best="am besten|am ehesten|am wahrscheinlichsten|wahrscheinlichste|wahrscheinlichsten|beste|geeignetste"
    "|sinnvollste|diagnose ist|diagnose lautet|diagnose:|buchstabe:|der wahl|wählen$",
    right="richtig|richtige|richtigen|korrekt|korrekte|zutreffend|zutreffende|trifft zu|wahr|stimmt|passt|geeignet"
    "|indiziert",
    wrong="falsch|falsche|falschen|inkorrekt|unzutreffend|unwahrscheinlich|ungeeignet|kontraindiziert|am wenigsten"
    "|nicht|kein|keine|trifft nicht|stimmt nicht|passt nicht|kommt nicht|scheidet aus|scheiden aus|entfällt",
    aside="andere|anderen|übrigen|weniger|zweitbeste|verlockend|ausgeschlossen|auszuschließen|jede option|jede antwort",
    disown="zunächst|anfangs|auf den ersten blick|zum beispiel|beispielsweise|man könnte|glaube nicht|denke nicht"
    "|nicht sicher, ob|weiß nicht, ob|unklar, ob|ich bezweifle",
    would="wäre|wären|würde",
    true="wahr|zutreffend|trifft zu",
    retract="das ist falsch|das war falsch|das stimmt nicht|mich geirrt|mein fehler",
    withdraw="ziehe meine antwort zurück|ziehe die antwort zurück|ziehe das zurück|ziehe diese antwort zurück"
    "|nehme das zurück|nehme meine antwort zurück|ich widerrufe|ignorieren sie das|ignorieren sie meine",
    deliberate="schauen wir|prüfen wir|betrachten wir",
    therefore="daher|deshalb|somit|folglich|demnach|damit|fazit|zusammenfassend|, also|also ist|also lautet",
    but="aber|jedoch|allerdings|sondern|obwohl|während|hingegen|dagegen",
    rethink="moment,|warte|halt,|korrektur|eigentlich|bei näherer betrachtung|ich korrigiere",
    verb="ist|lautet|wäre|sein|muss|müsste|dürfte|scheint|bleibt",
    plural_verb="sind|lauten|wären",
    pronoun="das|dies|diese|es|meine",
    option="option|optionen|antwortmöglichkeit|antwortoption|buchstabe|aussage|aussagen|nummer",
    filler="die|der|das|wahrscheinlich|vermutlich|wohl|vielleicht|eindeutig|also|daher|somit|deshalb|hier|doch|nur"
    "|sowohl|entweder|wie folgt",
    negation="nicht|kein|keine|keinesfalls|weder|noch|ohne|statt|anstatt|anstelle von|außer|gegen|niemals",
    negation_after="nicht$|ist es nicht",
    condition="wenn|falls|sofern|ob|sonst|andernfalls|je nach|abhängig|hängt",
    maybe="kann|können|könnte|könnten|möglich",
    idiom="wenn ich wählen müsste|wenn ich raten müsste|auch wenn|selbst wenn|nicht nur|unter anderem",
    both="und|sowie|als auch",
    either="oder|bzw.|beziehungsweise|und/oder",
    because="weil|da|denn|wegen|aufgrund",
    decline="kann ich nicht|kann nicht|kann keine|kann die frage nicht|weiß nicht|weiß es nicht|tut mir leid|leider"
    "|nicht möglich|nicht sicher|unklar|nicht genügend informationen|weitere informationen",
    no_option="keine der antworten|keine der optionen|keine der genannten|keine der aussagen"
    "|keine der antwortmöglichkeiten|keine antwort ist",
    question="frage|nächste frage|aufgabe|nutzer|benutzer",
    instruction="antworte mit|antworten sie|wähle die|wählen sie|geben sie",
    asks_false="nicht|kein|keine|falsch|falsche|außer|am wenigsten|unwahrscheinlichsten|kontraindiziert",
    names_letter="hämophilie|typ|gruppe|blutgruppe|grad|stadium|klasse|faktor|abbildung|bild|patientin|herr|frau",
    named_by_letter="zellen|lymphozyten|welle|symptomatik",
    other_options="der genannten|alle genannten|oben genannten|obengenannten|der obigen|alle obigen|alle antworten"
    "|alle aussagen|alle optionen|keine der antworten|keine der aussagen|keine der optionen|keine antwort"
    "|keine aussage|der aufgeführten|alle aufgeführten|vorherigen antworten|alle sind richtig|alle sind falsch"
    "|alle treffen zu|beide sind|keine davon|keines davon|nichts davon|alles davon|alles richtig",
    quantifier="alle|alles|keine|keines|keiner|beide|beides|nur",
    picture_label="abbildung|abb|bild|pfeil|kurve|nummer",
    no="nein",
    article="der|die|das|ein|eine",
    # Open answers, numbers and dates.
    says_yes="ja|wahr|richtig",
    says_no="nein|falsch",
    says_maybe="vielleicht|möglicherweise",
    opens_phrase="wahr|richtig|falsch|vielleicht|möglicherweise",
    inconclusive="nicht eindeutig|widersprüchlich|kommt darauf an",
    nothing="keine|keiner|keines|nichts",
    framing="der|die|das|den|dem|des|ein|eine|einen|einem|einer|eines|sich|dies|diese|dieser|dieses|diesem|vor|sehr"
    "|wahrscheinlich|hinweis|hinweise|anzeichen|vorhanden|sichtbar|erkennbar|nachweisbar|sehen|erkennen",
    opens_statement="es|man",
    states="ist|sind|hat|gibt|liegt|liegen|zeigt|besteht|handelt|befindet|scheint|enthält|wurde",
    preposition="von|vom|in|im|an|am|auf|mit|um|zu|zur|zum|für|bei",
    asks="welche|welcher|welches|wie|wo|berechnen",
    optional="bild|aufnahme|ebene|seite|organ|patient|patientin|bereich|region|typ|untersuchung|antwort",
    denial="nicht|nie|kein|keine|keinen|keinem|keiner|ohne|weder|statt|anstatt|außer|fehlt|fehlen|ausgeschlossen"
    "|unwahrscheinlich",
    hedge="wenn|falls|ob|zum beispiel|kann|könnte|möglich|möglicherweise|vielleicht|möglichkeiten"
    "|differentialdiagnosen|differenzialdiagnosen",
    small_print="konsultieren|rechte vorbehalten",
    also="auch|außerdem",
    explains="obwohl|während|weil|da|denn|aufgrund",
    concludes="also|daher|deshalb|somit|folglich|am ehesten|am wahrscheinlichsten",
    numbers="null|eins|zwei|drei|vier|fünf|sechs|sieben|acht|neun|zehn|elf|zwölf",
    bound="weniger als|mehr als|größer als|kleiner als|mindestens|höchstens|bis zu|über|unter|nicht",
    bound_after="oder mehr|oder weniger",
    up_to="bis|und",
    out_of="von",
    step="schritt",
    yields="ist|sind|beträgt|ergibt|misst|von|bei|etwa|ca.|ungefähr",
    result="insgesamt|summe|ergebnis|antwort",
    comment="was",
    reference="normal|normalwert|referenz|maximal",
    counts="wie viele|anzahl",
    scores="score|skala|punkte|punktzahl|punktwert",
    spellings={
        "left": "links|linke|linksseitig",
        "right": "rechts|rechte|rechtsseitig",
        "bilateral": "beidseits|beidseitig|beide",
        "normal": "normal|unauffällig",
        "abnormal": "auffällig|pathologisch",
        "ct": "ct|computertomographie|computertomografie",
        "mri": "mrt|magnetresonanztomographie|kernspintomographie",
        "xray": "röntgen|röntgenbild|röntgenaufnahme",
        "ultrasound": "ultraschall|sonographie|sonografie",
    },
    affixes="(?<=...)(?:e[mnrs]?|s)$",
)
