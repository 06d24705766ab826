from medqa_pipeline.grading.reader.words.roles import Words

WORDS = Words(
    answer="resposta|respostas|resposta correta|resposta certa|respostas corretas|resposta final|opção correta"
    "|alternativa correta|alternativas corretas|opções corretas|gabarito|minha escolha",
    choose="escolho|escolheria|seleciono|fico com|marcaria|acho que|acredito que|diria|diria que|resta",
    best="letra:|diagnóstico:|mais|melhor|diagnóstico é|alternativa:|opção:|de escolha",
    right="correta|correto|corretas|certa|verdadeira|verdadeiro|adequada|adequado|apropriada|apropriado",
    wrong="incorreta|incorreto|incorretas|errada|errado|erradas|inadequada|falsa|falso|contraindicado|contraindicada|menos provável|improvável|pouco provável"
    "|exceção|não é|não está|não seria|não se|não são",
    aside="outra|outras|outro|outros|demais|cada opção|cada alternativa",
    disown="a princípio|inicialmente|por exemplo|não acho|não acredito|não sei se|não tenho certeza se|não posso confirmar",
    would="seria|seriam",
    true="verdadeira|verdadeiro",
    retract="me enganei|eu errei|isso está errado|isso não está certo",
    withdraw="retiro minha|retiro a minha|retiro o que|desconsidere|ignore o que",
    deliberate="vamos|deixe-me",
    therefore="portanto|logo|assim|conclusão|em resumo|dessa forma|desta forma",
    but="mas|porém|contudo|no entanto|entretanto|embora",
    rethink="espere|na verdade|pensando bem|pensando melhor|corrigindo|aliás",
    verb="é|tem que ser|ser|será|parece|seria|seja|está|deve",
    plural_verb="são|seriam|estão",
    pronoun="essa|esse|isso",
    option="letra|opção|opções|alternativa|alternativas|afirmativa|afirmação|item",
    filler="a|o|as|provavelmente|possivelmente|talvez|portanto|então|seguinte",
    negation="não|nem|sem|em vez de|ao invés de|exceto|exclui",
    condition="se a|se o|se for|se houver|se não|caso a|caso o|caso haja|caso contrário|dependendo|a menos que|depende",
    maybe="pode|podem|poderia|possível|vamos",
    idiom="se eu tivesse que|se tivesse que|mais comum|mais informações|neste caso|nesse caso|este caso|ese caso"
    "|esse caso|deste caso|desse caso|-se",
    both="e",
    either="ou|e/ou",
    because="porque|pois|já que|devido|uma vez que",
    decline="não posso|não consigo|não é possível|desculpe|sinto muito|não sei|impossível|não tenho|mais informações"
    "|ilegível",
    no_option="nenhuma das opções|nenhuma das alternativas|nenhuma das anteriores|nenhuma alternativa",
    question="pergunta|questão",
    instruction="responda com|responda apenas|escolha a|selecione a|assinale a",
    asks_false="não|falsa|falso|menos|contraindicado|contraindicada|incorreta|incorreto|errada|exceto",
    names_letter="vitamina|hemofilia|tipo|grupo|proteína|figura|paciente|células|onda|ondas|anfotericina|troponina"
    "|fase|peptídeo|imunoglobulina|hepatite|grau|estágio|classe|imagem|linfócitos|vírus|fator",
    other_options="as alternativas|das alternativas|todas as opções|das opções|todas estão|todas as respostas"
    "|todas acima|as acima|os acima|nenhuma delas|n.d.a|nda",
    quantifier="nenhuma|nenhum|apenas|somente",
    picture_label="imagem|seta|ponto|linha",
    no="não|nao|falso",
    article="o|a|os|as|um|uma",
    word_letters="AEO",
)
