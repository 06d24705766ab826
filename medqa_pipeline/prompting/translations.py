"""Model-written translations of the prompt letter-v1."""

# The two headings, then the request for a letter and for a short answer.
TRANSLATIONS = {
    "ar": (
        "السؤال: ",
        "الخيارات:",
        "أجب بحرف الخيار الصحيح.",
        "أجب بكلمة واحدة أو عبارة قصيرة أو رقم مع وحدته.",
    ),
    "de": (
        "Frage: ",
        "Antwortmöglichkeiten:",
        "Antworte mit dem Buchstaben der richtigen Antwort.",
        "Antworte mit einem einzigen Wort, einer kurzen Wendung oder einer Zahl mit ihrer Einheit.",
    ),
    "es": (
        "Pregunta: ",
        "Opciones:",
        "Responde con la letra de la opción correcta.",
        "Responde con una sola palabra, una frase breve o un número con su unidad.",
    ),
    "fr": (
        "Question : ",
        "Propositions :",
        "Réponds par la lettre de la proposition correcte.",
        "Réponds par un seul mot, une courte expression ou un nombre avec son unité.",
    ),
    "he": (
        "שאלה: ",
        "אפשרויות:",
        "ענה באות של האפשרות הנכונה.",
        "ענה במילה אחת, בביטוי קצר או במספר עם יחידת המידה שלו.",
    ),
    "ja": (
        "問題：",
        "選択肢：",
        "正しい選択肢のアルファベットで答えてください。",
        "一語、短い語句、または単位付きの数値で答えてください。",
    ),
    "ko": (
        "질문: ",
        "선택지:",
        "정답인 선택지의 알파벳으로 답하십시오.",
        "한 단어, 짧은 구 또는 단위를 포함한 숫자로 답하십시오.",
    ),
    "pt": (
        "Pergunta: ",
        "Opções:",
        "Responda com a letra da opção correta.",
        "Responda com uma única palavra, uma frase curta ou um número com a sua unidade.",
    ),
    "zh": (
        "问题：",
        "选项：",
        "请用正确选项的字母作答。",
        "请用一个词、一个短语或带单位的数字作答。",
    ),
}
