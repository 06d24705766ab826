from medqa_pipeline.grading.reader.words.roles import Words

WORDS = Words(
    answer="respuesta|respuestas|respuesta correcta|respuestas correctas|respuesta final|opción correcta"
    "|opcion correcta|opciones correctas|mi elección|solución",
    choose="elijo|elegiría|escojo|escogería|selecciono|me quedo con|me inclino por|me decanto por|optaría por"
    "|opto por|creo que|diría|diría que|corresponde a|corresponde con|que queda|nos queda",
    best="más|mejor|diagnóstico es|diagnóstico:|opción:|letra:|de elección",
    right="correcta|correcto|correctas|verdadera|verdadero|cierta|cierto|adecuada|adecuado|apropiada|apropiado",
    wrong="incorrecta|incorrecto|incorrectas|falsa|falso|falsas|errónea|erróneo|inadecuada|menos probable|improbable"
    "|poco probable|contraindicado|contraindicada|excepción|no es|no está|no sería|no se|no son",
    aside="otra|otras|otro|otros|demás|segunda opción|descartada|descartadas|tentadora|cada opción|cada respuesta",
    disown="inicialmente|al principio|por ejemplo|no creo|no sé si|no estoy seguro de|no puedo confirmar",
    would="sería|serían",
    true="verdadera|verdadero|cierta|cierto",
    retract="me equivoqué|me he equivocado|eso es incorrecto|eso no es correcto|eso está mal",
    withdraw="retiro mi|retiro lo|me retracto|ignora lo anterior|ignore lo anterior|olvida lo anterior",
    deliberate="veamos|déjame|revisemos",
    therefore="por lo tanto|por tanto|así que|conclusión|en resumen|por consiguiente",
    but="pero|sin embargo|aunque|no obstante|sino|dicho esto",
    rethink="espera|en realidad|pensándolo bien|corrijo|rectifico|perdón|mejor dicho",
    verb="es|tiene que ser|sería|será|ser|parece|debería|debe",
    plural_verb="son|serían",
    pronoun="esta|este|esto|ésta",
    option="opción|opcion|opciones|letra|inciso|la número|nº|alternativa|afirmación",
    names_number="la",
    filler="la|el|las|los|probablemente|posiblemente|quizás|quizá|tal vez|claramente|entonces|siguiente",
    negation="no|ni|sin|en lugar de|en vez de|descarta|descarto|descartar|excepto|salvo",
    condition="si|depende|dependiendo|a menos que|en caso de|de lo contrario",
    maybe="puede|pueden|podría|posible|veamos",
    idiom="si bien|si tuviera que|si tengo que|más común|más frecuente|más información",
    both="y",
    either="o|u|o bien|y/o",
    because="porque|ya que|pues|dado|debido",
    decline="no puedo|no es posible|no se puede|lo siento|no sé|no lo sé|imposible|no estoy seguro|no tengo"
    "|más información|ilegible",
    no_option="ninguna de las opciones|ninguna de las respuestas|ninguna de las anteriores|ninguna opción",
    question="pregunta",
    instruction="responde con|responda con|contesta con|elige la|elija la|selecciona la|seleccione la",
    asks_false="no|falsa|falso|incorrecta|incorrecto|errónea|excepto|salvo|menos|contraindicado|contraindicada",
    names_letter="vitamina|hemofilia|tipo|grupo|grado|estadio|clase|proteína|figura|imagen|paciente|células"
    "|linfocitos|onda|ondas|virus|gripe|anfotericina|troponina|fase|péptido",
    other_options="anteriores|todas son|todas las respuestas|todas las opciones|ninguna es|ninguna de las"
    "|ninguno de los|ambas son|ambos son|todo lo anterior|nada de lo anterior|todos son correctos|todos son ciertos",
    quantifier="todas|todos|ninguna|ninguno|ambas|ambos|solo|sólo|todas ellas|todos ellos",
    picture_label="imagen|figura|foto|flecha|curva|gráfica|gráfico|punto|línea|número",
    no="no|falso",
    article="el|la|los|las|un|una",
    word_letters="AEOUY",
)
