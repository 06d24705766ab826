"""The French phrases that the graders look for, by their role in a reply. `Words` describes each role."""

from medqa_pipeline.grading.languages.roles import Words

WORDS = Words(
    answer="réponse|réponses|reponse|bonne réponse|bonnes réponses|réponse correcte|réponses correctes|réponse exacte"
    "|réponses exactes|réponse juste|réponses justes|réponse finale|réponse attendue|option correcte"
    "|options correctes|bonne option|bon choix|choix correct|mon choix|proposition correcte|propositions correctes"
    "|proposition exacte|propositions exactes|bonne proposition",
    choose="choisis|choisirais|choisir|choisi|retiens|retenir|retiendrais|opte pour|opterais pour|penche pour"
    "|je pense que|je crois que|dirais|correspond à|il reste|ce qui laisse|réponds|oriente vers|orientent vers",
    best="le plus|la plus|les plus|meilleur|meilleure|le mieux|diagnostic est|diagnostic:|choix:|lettre:|de choix"
    "|de première intention",
    right="correcte|correctes|corrects|exacte|exactes|exact$|juste$|justes|vrai|vraie|vraies|bonne$|approprié"
    "|appropriée|adapté|adaptée|convient",
    wrong="incorrecte|incorrectes|incorrects|faux|fausse|fausses|inexact|inexacte|inexactes|erroné|erronée|mauvaise"
    "|mauvaises|inapproprié|inappropriée|inadapté|inadaptée|improbable|peu probable|le moins|la moins|contre-indiqué"
    "|contre-indiquée|n'est pas|n'est donc pas|ne sont pas|ne serait pas|ne convient pas|ne correspond pas"
    "|ne peut pas",
    aside="autre|autres|moins|deuxième choix|tentante|tentant|piège|exclu|exclue|exclues|écarté|écartée|écartées"
    "|éliminée|à exclure|à écarter|chaque option|chaque proposition|chaque réponse",
    disown="au début|au départ|initialement|à première vue|par exemple|on pourrait|certains|ne pense pas|ne crois pas"
    "|ne sais pas si|pas sûr que|pas certain que|je doute",
    would="serait|seraient",
    true="vrai|vraie|exacte",
    retract="me suis trompé|me suis trompée|c'est faux|c'est une erreur|mon erreur",
    withdraw="je retire|je me rétracte|ignorez ce qui|ignorez ma|oubliez ce qui|ne tenez pas compte",
    deliberate="voyons|vérifions|examinons",
    therefore="donc|par conséquent|ainsi|en conclusion|en résumé|finalement|d'où|au total",
    but="mais|cependant|toutefois|pourtant|néanmoins|bien que|alors que|tandis que|en revanche",
    rethink="attendez|attends|en fait|à la réflexion|réflexion faite|je corrige|je rectifie|pardon|plutôt,",
    verb="est|c'est|n'est|serait|sera|être|soit|semble|paraît|doit|reste|s'agit de|s'agit du",
    plural_verb="sont|seraient",
    pronoun="ce|cette|cela|ceci|elle|il|ma",
    option="option|options|proposition|propositions|lettre|choix|affirmation|item|numéro",
    names_number="la",
    filler="la|le|les|l'|probablement|sans doute|peut-être|certainement|clairement|bien|donc|alors|ici|plutôt"
    "|suivante|suivantes",
    negation="pas|non|ni|ne|jamais|sans|sauf|plutôt que|au lieu de|exclut|exclure|exclus|élimine|éliminer|écarte"
    "|écarter|aucun|aucune|éviter",
    condition="si|s'il|sinon|à moins que|dépend|en cas de",
    maybe="peut|peuvent|pourrait|pourraient",
    idiom="si je devais|s'il faut choisir|s'il fallait|même si|le plus souvent|le plus fréquent|la plus fréquente"
    "|au moins|sans doute|ainsi que",
    both="et|ainsi que",
    either="ou|ou bien|et/ou|voire",
    because="car|parce que|parce qu'|puisque|puisqu'|en raison|étant donné|qui",
    decline="ne peux pas|ne peut pas être déterminé|ne sais pas|désolé|désolée|impossible de|pas en mesure"
    "|pas possible de|pas sûr|informations insuffisantes|plus d'informations|je n'ai pas",
    no_option="aucune des réponses|aucune des propositions|aucune des options|aucune de ces|aucune réponse"
    "|aucune proposition",
    question="question suivante|utilisateur",
    instruction="répondez par|répondez avec|réponds par|choisissez la|sélectionnez la|indiquez la",
    asks_false="pas|fausse|fausses|faux|inexacte|inexactes|incorrecte|incorrectes|erronée|sauf|hormis|le moins"
    "|la moins|contre-indiqué|contre-indiquée",
    names_letter="vitamine|vitamines|hépatite|hémophilie|grippe|groupe|stade|classe|protéine|facteur|lymphocyte"
    "|lymphocytes|cellules|onde|ondes|amphotéricine|troponine|streptocoque|peptide",
    other_options="ci-dessus|toutes les réponses|toutes les propositions|toutes les options|toutes les affirmations"
    "|toutes ces réponses|toutes ces propositions|aucune des réponses|aucune des propositions|aucune des options"
    "|aucune des affirmations|aucune de ces|aucun de ces|aucune réponse|aucune proposition|réponses précédentes"
    "|propositions précédentes|des précédentes|ce qui précède|autres réponses|autres propositions|toutes sont"
    "|tous sont|aucune n'est|aucun n'est|les deux sont|ni l'un ni l'autre",
    quantifier="toutes|tous|aucune|aucun|les deux|seulement|uniquement",
    picture_label="flèche|courbe|schéma|cliché|numéro",
    no="non",
    article="le|la|les|un|une",
    word_letters="AY",
    # Open answers, numbers and dates.
    says_yes="oui|vrai",
    says_no="non|faux",
    says_maybe="peut-être",
    opens_phrase="non|vrai|faux|peut-être",
    inconclusive="non concluant|non concluants|pas concluants|cela dépend|contradictoires",
    nothing="aucun|aucune|rien|absent",
    framing="le|la|les|l'|un|une|des|ne|n'|se|s'|y|ce|cet|cette|c'|son|sa|ses|que|qui|t|très|probablement|signe de"
    "|signes de|présent|présente|présence|visible|situé|située|est-ce que|est-ce qu'",
    opens_statement="il|elle|on",
    states="est|sont|a|ont|montre|voit|observe|semble|existe|agit|trouve|contient",
    preposition="de|d'|du|dans|en|à|au|aux|sur|avec|par|pour",
    asks="quel|quelle|quels|quelles|où|calculez",
    optional="image|plan|côté|coupe|organe|patient|patiente|zone|région|type|examen|réponse",
    denial="pas|jamais|sans|ni|aucun|aucune|plutôt que|au lieu de|absence|sauf|et non|absent|absente|exclu|exclue"
    "|improbable|peu probable",
    hedge="si|par exemple|peut|pourrait|possible|peut-être|possibilités|différentiel|différentiels",
    small_print="consultez|consulter|droits réservés",
    also="aussi|également",
    explains="bien que|tandis que|car|parce que|parce qu'|puisque|en raison",
    concludes="donc|ainsi|par conséquent|en conclusion|plus probable",
    numbers="zéro|un|deux|trois|quatre|cinq|six|sept|huit|neuf|dix|onze|douze",
    bound="moins de|plus de|supérieur à|supérieure à|inférieur à|inférieure à|au moins|jusqu'à|pas|pas de",
    bound_after="ou plus|ou moins",
    up_to="à|et",
    out_of="sur",
    step="étape",
    yields="est|de|à|soit|donne|mesure|environ",
    result="total|résultat|réponse",
    comment="ce qui",
    reference="normal|normale|référence|maximum",
    counts="combien|nombre de",
    scores="score|échelle|points",
    spellings={
        "left": "gauche",
        "right": "droit",
        "bilateral": "bilatéral",
        "normal": "normal|normale",
        "abnormal": "anormal|anomalie|pathologique",
        "ct": "scanner|tdm|tomodensitométrie",
        "mri": "irm|imagerie par résonance magnétique",
        "xray": "radiographie|radio",
        "ultrasound": "échographie",
    },
    affixes="(?<=...)e?[sx]?$",
)
