"""Each language's words, as data. The rules know roles, not languages: a new language is one more entry here.

Replies mix languages freely, so all the lists apply to every reply. A word that is harmful in another language
must be left out or given with a neighbour: Spanish "no" is also Portuguese for "in the".
Phrases are in lower case and separated by `|`.
"""

from typing import NamedTuple


class Words(NamedTuple):
    answer: str  # names the answer itself: "the ANSWER is C"
    choose: str  # is followed at once by the pick: "I CHOOSE C"
    best: str  # prefers one option to the rest: "the MOST likely cause is C"
    right: str  # calls an option true
    wrong: str  # calls an option false, which is a pick when the question asks for the false one
    aside: str  # marks an option as not the pick: "the NEXT BEST answer"
    disown: str  # puts a whole clause at a distance: "SOME MIGHT say the answer is A"
    would: str
    true: str  # calls a statement true, which never means that it is the one to choose
    retract: str  # withdraws a pick without naming it
    deliberate: str  # shows that a reply which was cut off was still weighing the options
    therefore: str  # opens a conclusion
    but: str  # opens a new clause
    rethink: str  # takes back what came before
    verb: str  # links a singular subject to a pick
    plural_verb: str
    pronoun: str  # stands for the option just named: "C. Sarcoidosis: THIS is correct"
    option: str  # stands before a letter
    filler: str  # may stand between a cue and its pick
    negation: str  # rejects the option that follows
    negation_after: str  # rejects the option that precedes
    condition: str
    maybe: str
    idiom: str  # holds a word of another list without meaning it: "IF I had to choose"
    both: str
    either: str
    because: str  # may follow a pick without changing it: "C BECAUSE of the nodes"
    decline: str
    no_option: str  # rejects every option
    asks_false: str  # in a question
    names_letter: str  # makes the next letter part of a name: "VITAMIN D"
    named_by_letter: str  # makes the previous letter part of a name: "B CELLS"
    other_options: str  # in an option, refers to the others
    quantifier: str  # as a whole option, or beside letters, refers to the others
    picture_label: str  # in an option, stands before a label in the picture
    reason: str  # ends an open answer and begins its explanation
    bound: str  # before a number, makes it a limit and not a value
    bound_after: str
    up_to: str  # between the ends of a range
    numbers: str  # zero to ten, in order
    yes: str
    no: str
    article: str


ENGLISH = Words(
    answer="answer|answers|ans|final answer|final choice|my choice|my pick"
    "|correct option|correct options|correct choice"
    "|correct choices|correct letter|right option|right choice|selected option|chosen option",
    choose="choose|chose|select|pick|go with|going with|go for|opt for|say|guess|lean toward|lean towards"
    "|leaning toward|leaning towards|i think|i believe|points to|points toward|points towards|leaves|leaving"
    "|corresponds to|corresponding to|matches|most consistent with|best described by|best explained by",
    best="most|best|closest|likeliest|likely diagnosis|diagnosis is|diagnosis:|choice:|option:|letter:|next step"
    "|first step|preferred|of choice|highly likely|very likely|better|only one|only option",
    right="correct|right answer|true|appropriate|accurate|✓|✔|✅",
    wrong="incorrect|wrong|false|untrue|inaccurate|inappropriate|least|exception|contraindicated|unlikely|not correct"
    "|not true|not accurate|not appropriate|not recommended|not indicated|not useful|not likely|not associated"
    "|not typical|not a|not an|not the|is not|isn't|does not|doesn't|would not|should not|✗|✘|❌",
    aside="less|other|others|another|second best|second most|next best|next most|runner-up|tempting|distractor"
    "|distractors|trap|mistake|previous answer|earlier answer|such as|differential|differentials|possibilities"
    "|ruled out|excluded|eliminated|your answer|remaining options|possible answers|each option|each choice"
    "|each answer",
    disown="initially|at first|originally|some might|some may|one might|many would|might think|don't think"
    "|do not think|don't believe|do not believe|for example|format|you said|cannot say|can't say|cannot confirm"
    "|can't confirm|not sure that|doubt that|i doubt|many students|not sure if|not sure whether|unsure if"
    "|unsure whether|unclear if|unclear whether|uncertain whether|know if|know whether|tell if|tell whether"
    "|determine if|determine whether",
    would="would",
    true="true|accurate",
    retract="that is wrong|that's wrong|that is not right|that's not right|that can't be right|i was wrong"
    "|scratch that",
    deliberate="let me|let's|alternatively|double-check",
    therefore="therefore|thus|hence|so|conclusion|in summary|overall|finally",
    but="but|however|although|though|while|whereas|that said",
    rethink="wait|actually|on second thought|on reflection|correction|reconsider|reconsidering|i mean|i meant"
    "|scratch that|hmm|change my answer|changing my answer",
    verb="is|'s|be|was|would|will|should|must|seems|seems like|appears|remains|represents|fits|stands out as",
    plural_verb="are|were",
    pronoun="this|that|it|my",
    option="option|options|choice|choices|letter|statement|statements",
    filler="the|to|most likely|likely|most probably|probably|possibly|perhaps|maybe|typically|clearly|definitely"
    "|indeed|still|therefore|thus|then|actually|here|almost certainly|both|either|only|as follows|the following",
    negation="not|n't|cannot|never|neither|nor|than|instead of|unlike|except|rule out|rules out|ruling out|exclude"
    "|excludes|eliminate|eliminates|against|without|over|versus|vs|anything but",
    negation_after="",
    condition="if|unless|whether|depending|depends|otherwise|in case of",
    maybe="can|could|may|might|possible|consider|let's|let me",
    idiom="if i had to|if i have to|if i must|if i were|if forced|if pressed|even if|to answer|cannot answer"
    "|can't answer|i can|at least|most common|most cases|most patients|best to|among other|the other options,",
    both="and|&|+|as well as|plus",
    either="or|/|vs|vs.|versus|and/or",
    because="because|rather than|since|as|given|due|based|which|in this",
    decline="cannot|can't|can not|am unable|'m unable|unable to determine|unable to answer|unable to tell|not able to"
    "|sorry|don't know|do not know|not sure|unsure|unclear|uncertain|impossible to|not possible to"
    "|insufficient information|not enough information|more information|please provide|no way to|don't have"
    "|do not have|as an ai|i won't|i will not|hard to say|hard to tell|no idea",
    no_option="none of the options|none of these|none of the above|none of the provided|none of the given"
    "|none of the listed|none of the answer|none of them|no correct answer|no correct option",
    asks_false="not|n't|false|incorrect|wrong|except|least|inappropriate|unlikely|untrue|contraindicated|unnecessary"
    "|erroneous|less likely|avoided|inaccurate",
    names_letter="vitamin|vitamins|hepatitis|hemophilia|haemophilia|influenza|type|group|grade|stage|class|protein"
    "|factor|figure|image|panel|patient|drug|point|line|curve|child-pugh|stanford|amphotericin|troponin|lead|zone"
    "|immunoglobulin|cystatin|hemoglobin|phase|category|plan|part|labelled|labeled|marked",
    named_by_letter="cell|cells|lymphocyte|lymphocytes|wave|waves|lines|virus|symptoms|peptide|reactive|dimer|coli"
    "|difficile|diff|albicans|pylori|influenzae|fragilis|cereus|jejuni|histolytica|faecalis|perfringens|trachomatis"
    "|fumigatus|neoformans|pertussis|botulinum|burgdorferi|lamblia|tetani|anthracis",
    other_options="of the above|all the above|none the above|of the previous|of the options|of the answers"
    "|of the preceding|of the foregoing|of the listed|above are|above is|all answers|all the answers|all options"
    "|all the options|all are correct|all are true|all are false|none is correct|none are correct|previous answers"
    "|previous options|previous ones|mentioned above|listed above|other answers|other options|all statements"
    "|all the statements|all of these|none of these|any of these|both of these|all of them are|none of them"
    "|both of them|both are correct|both are true|none of the other|all of the other",
    quantifier="all|none|both|neither|only|all of them",
    picture_label="image|images|figure|fig|picture|photo|photograph|panel|arrow|label|curve|graph|diagram|point|line"
    "|tracing|structure|area|slide|number",
    reason="because|since|given that",
    bound="less than|more than|greater than|fewer than|at least|at most|up to|under|over|above|below|exceeds",
    bound_after="or more|or less",
    up_to="to|and",
    numbers="zero|one|two|three|four|five|six|seven|eight|nine|ten",
    yes="yes|yeah|yep|true",
    no="no|nope|false",
    article="the|a|an",
)

SPANISH = Words(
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
    retract="me equivoqué|me he equivocado",
    deliberate="veamos|déjame|revisemos",
    therefore="por lo tanto|por tanto|así que|conclusión|en resumen|por consiguiente",
    but="pero|sin embargo|aunque|no obstante|sino|dicho esto",
    rethink="espera|en realidad|pensándolo bien|corrijo|rectifico|perdón|mejor dicho",
    verb="es|sería|será|ser|parece|debería|debe",
    plural_verb="son|serían",
    pronoun="esta|este|esto|ésta",
    option="opción|opcion|opciones|letra|inciso|afirmación",
    filler="la|el|las|los|probablemente|posiblemente|quizás|quizá|tal vez|claramente|entonces|siguiente",
    negation="no|ni|sin|en lugar de|en vez de|descarta|descarto|descartar|excepto|salvo",
    negation_after="",
    condition="si|depende|dependiendo|a menos que|en caso de|de lo contrario",
    maybe="puede|pueden|podría|posible|veamos",
    idiom="si bien|si tuviera que|si tengo que|más común|más frecuente|más información",
    both="y",
    either="o|u|o bien|y/o",
    because="porque|ya que|pues|dado|debido",
    decline="no puedo|no es posible|no se puede|lo siento|no sé|no lo sé|imposible|no estoy seguro|no tengo"
    "|más información|ilegible",
    no_option="ninguna de las opciones|ninguna de las respuestas|ninguna de las anteriores|ninguna opción",
    asks_false="no es|no se|no está|no son|no sería|no debe|no suele|no le|no esperaría|no forma|no tiene|cuál no"
    "|falsa|falso|incorrecta|incorrecto|errónea|excepto|salvo|menos|contraindicado|contraindicada",
    names_letter="vitamina|hemofilia|tipo|grupo|grado|estadio|clase|proteína|figura|imagen|paciente|células"
    "|linfocitos|onda|ondas|virus|gripe|anfotericina|troponina|fase|péptido",
    named_by_letter="",
    other_options="anteriores|todas son|todas las respuestas|todas las opciones|ninguna es|ninguna de las"
    "|ninguno de los|ambas son|ambos son|todo lo anterior|nada de lo anterior|todos son correctos|todos son ciertos",
    quantifier="todas|todos|ninguna|ninguno|ambas|ambos|solo|sólo|todas ellas|todos ellos",
    picture_label="imagen|figura|foto|flecha|curva|gráfica|gráfico|punto|línea|número",
    reason="porque|ya que|dado que",
    bound="menos de|más de|mayor de|mayor que|menor de|menor que|al menos|hasta|superior a|inferior a",
    bound_after="o más|o menos",
    up_to="a|y",
    numbers="cero|uno|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez",
    yes="sí|si|verdadero",
    no="no|falso",
    article="el|la|los|las|un|una",
)

PORTUGUESE = Words(
    answer="resposta|respostas|resposta correta|resposta certa|respostas corretas|resposta final|opção correta"
    "|alternativa correta|alternativas corretas|opções corretas|gabarito|minha escolha",
    choose="escolho|escolheria|seleciono|fico com|marcaria|acho que|acredito que|diria|diria que|resta",
    best="mais|melhor|diagnóstico é|alternativa:|opção:|de escolha",
    right="correta|correto|corretas|certa|verdadeira|verdadeiro|adequada|adequado|apropriada|apropriado",
    wrong="incorreta|incorreto|incorretas|errada|errado|erradas|inadequada|menos provável|improvável|pouco provável"
    "|exceção|não é|não está|não seria|não se|não são",
    aside="outra|outras|outro|outros|demais|cada opção|cada alternativa",
    disown="a princípio|por exemplo|não acho|não acredito|não sei se|não tenho certeza se|não posso confirmar",
    would="seria|seriam",
    true="verdadeira|verdadeiro",
    retract="me enganei|eu errei",
    deliberate="vamos|deixe-me",
    therefore="portanto|logo|assim|conclusão|em resumo|dessa forma|desta forma",
    but="mas|porém|contudo|no entanto|entretanto|embora",
    rethink="espere|na verdade|pensando bem|pensando melhor|corrigindo|aliás",
    verb="é|seria|seja|está|deve",
    plural_verb="são|seriam|estão",
    pronoun="essa|esse|isso",
    option="opção|opções|alternativa|alternativas|afirmativa|afirmação|item",
    filler="a|o|as|provavelmente|possivelmente|talvez|portanto|então|seguinte",
    negation="não|nem|sem|em vez de|ao invés de|exceto|exclui",
    negation_after="",
    condition="se a|se o|se for|se houver|se não|caso a|caso o|caso haja|caso contrário|dependendo|a menos que",
    maybe="pode|podem|poderia|possível|vamos",
    idiom="se eu tivesse que|se tivesse que|mais comum|mais informações|neste caso|nesse caso|este caso|ese caso"
    "|esse caso|deste caso|desse caso|-se",
    both="e",
    either="ou|e/ou",
    because="pois|já que|devido|uma vez que",
    decline="não posso|não consigo|não é possível|desculpe|sinto muito|não sei|impossível|não tenho|mais informações"
    "|ilegível",
    no_option="nenhuma das opções|nenhuma das alternativas|nenhuma das anteriores|nenhuma alternativa",
    asks_false="não|incorreta|incorreto|errada|exceto",
    names_letter="hepatite|grau|estágio|classe|imagem|linfócitos|vírus|fator",
    named_by_letter="",
    other_options="as alternativas|das alternativas|todas as opções|das opções|todas estão|todas as respostas"
    "|todas acima|as acima|os acima|nenhuma delas|n.d.a|nda",
    quantifier="nenhuma|nenhum|apenas|somente",
    picture_label="imagem|seta|ponto|linha",
    reason="pois|já que",
    bound="mais de|maior que|pelo menos|até|acima de|abaixo de",
    bound_after="ou mais|ou menos",
    up_to="a|e",
    numbers="zero|um|dois|três|quatro|cinco|seis|sete|oito|nove|dez",
    yes="sim|verdadeiro",
    no="não|nao|falso",
    article="o|a|os|as|um|uma",
)

HEBREW = Words(
    answer="תשובה|תשובות|תשובה הנכונה|תשובה נכונה|תשובות הנכונות|תשובה הסופית|תשובה סופית|אפשרות הנכונה|אופציה הנכונה"
    "|בחירה הנכונה",
    choose="בוחר|בוחרת|אבחר|לדעתי",
    best="ביותר|הכי|אבחנה היא",
    right="נכון|נכונה|נכונות|מתאים|מתאימה",
    wrong="לא נכון|לא נכונה|אינו|אינה|איננו|איננה|שגוי|שגויה|שגויות|לא מתאים|לא מתאימה|לא סביר|הכי פחות|פחות סביר"
    "|פחות סבירה",
    aside="אחרות|אחרים|שאר",
    disown="למשל|לדוגמה|לא חושב|לא בטוח אם|לא יודע אם",
    would="הייתה|היתה",
    true="היגד|טענה",
    retract="טעיתי",
    deliberate="נבדוק",
    therefore="לכן|לפיכך|לסיכום|מסקנה",
    but="אבל|אך|אולם|עם זאת|אלא|למרות",
    rethink="רגע|בעצם|במחשבה שנייה|תיקון",
    verb="היא|הוא|הינה|הינו|תהיה|יהיה|זו|זה",
    plural_verb="הן|הם",
    pronoun="זוהי|זהו|זאת|זו|אפשרות זו",
    option="אפשרות|אפשרויות|אופציה|סעיף|אות|היגד|מסיח",
    filler="ככל הנראה|כנראה|אולי|ב-|ב|ה-|את",
    negation="לא|ללא|אינה|אינו|איננה|במקום|מאשר|שולל",
    negation_after="",
    condition="אם|במידה|תלוי|תלויה|האם",
    maybe="יכול|יכולה|עשוי|עשויה|ייתכן|אפשרי",
    idiom="אם הייתי|אם עליי|אם עלי",
    both="ו-|ו|וגם",
    either="או",
    because="כי|מכיוון|משום|בגלל|מפני",
    decline="לא יכול|לא יכולה|איני יכול|אינני יכול|לא ניתן|אי אפשר|מצטער|מצטערת|לא יודע|איני יודע|אין לי|מידע נוסף"
    "|לא בטוח",
    no_option="אף אחת מהתשובות|אף אחת מהאפשרויות|אף תשובה",
    asks_false="לא|אינו|אינה|איננו|איננה|אין|למעט|פרט|מלבד|שגוי|שגויה|פחות",
    names_letter="ויטמין|בוויטמין|בויטמין|הפטיטיס|סוג|מסוג|קבוצה|דרגה|שלב|תמונה|תאי|גלי|גל",
    named_by_letter="",
    other_options='כל התשובות|אף תשובה|אף אחת|אף אחד|הנ"ל|כל האמור|כל האפשרויות|לעיל|תשובות',
    quantifier="כולם|כולן|שניהם|שתיהן|רק|גם",
    picture_label="תמונה|איור|חץ|עקומה|גרף|תרשים|נקודה|מספר",
    reason="כי|מכיוון",
    bound="פחות מ-|יותר מ-|מעל|מתחת ל-|לפחות|עד",
    bound_after="ומעלה",
    up_to="עד|ל-",
    numbers="אפס|אחד|שניים|שלושה|ארבעה|חמישה|שישה|שבעה|שמונה|תשעה|עשרה",
    yes="כן|נכון",
    no="לא",
    article="",
)

JAPANESE = Words(
    answer="正解|正答|答え|解答|回答|答|正しい選択肢|適切な選択肢",
    choose="",
    best="最も|最適|一番|診断は|第一選択|べき|考えられるのは|考えられる疾患|を選び|を選択|可能性が高|可能性が最も",
    right="正しい|適切",
    wrong="誤り|誤って|誤った|間違|不正解|不適切|適切でない|適切ではな|適切ではあり"
    "|正しくな|正しくあり|考えにく|でないのは"
    "|ないのは|禁忌|可能性は低|可能性が低|最も低|ではありません|ではない",
    aside="その他|各選択肢|他の|次に",
    disown="例えば",
    would="",
    true="正しい|適切",
    retract="間違えました",
    deliberate="確認しましょう|検討し",
    therefore="したがって|従って|よって|以上|結論|ゆえに",
    but="しかし|ただし|ですが|ませんが|ではなく|でなく|一方",
    rethink="いや|訂正|やはり|待って",
    verb="は|が|です|以下の通りです。|以下の通りです|次の通りです|以下です|以下の選択肢です",
    plural_verb="",
    pronoun="これ|この|この説明|この記述",
    option="選択肢",
    filler="おそらく|恐らく|たぶん|の",
    negation="",
    negation_after="ではな|ではあり|でなく|でない|じゃな|以外",
    condition="もし|場合|なら|であれば|あれば|によって",
    maybe="かもしれ|可能性があ|可能性も",
    idiom="この場合|患者の場合|症例の場合|選ぶなら|なければなら|ならない|なりません|回答でき|答えられ|答える|回答する"
    "|お答え",
    both="と|および|及び|・",
    either="か|または|又は|もしくは|あるいは",
    because="です|である|でしょう|だと|と考え|と思|となり|になり",
    decline="できません|できない|わかりません|分かりません|申し訳|不明です|判断は困難|かねます",
    no_option="いずれの選択肢も|どの選択肢も|正解はありません|正解がありません|該当する選択肢はな",
    asks_false="ないの|ないもの|誤って|誤り|誤った|不適切|でない|にくい|禁忌|低いの|除く|間違",
    names_letter="ビタミン|血友病|肝炎|タイプ|グループ|ステージ|図|画像|写真|プロテイン",
    named_by_letter="型|群|細胞|波|リンパ球|反応性",
    other_options="上記|以上のすべて|以上すべて|以上の全て|いずれでもない|いずれも|すべて正しい|全て正しい"
    "|どれでもない",
    quantifier="すべて|全て|両方|の両方|のみ",
    picture_label="図|画像|写真|矢印",
    reason="なぜなら",
    bound="",
    bound_after="以上|以下|未満",
    up_to="から|〜",
    numbers="",
    yes="はい",
    no="いいえ",
    article="",
)

LANGUAGES = {"en": ENGLISH, "es": SPANISH, "pt": PORTUGUESE, "he": HEBREW, "ja": JAPANESE}

# Hebrew replies often letter the options in their own alphabet.
HEBREW_LETTERS = "אבגדהוזחטי"
# These are also words: an article, a pronoun or a conjunction.
WORD_LETTERS = "AEIOY"
