// Takes the steps of each suite in a file of vectors. There is no runtime here, so a question
// gives the model's inputs, and what each value of the outputs "choice" and "rule" would mean.
using System;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

static class Run
{
    static readonly JObject OwnTypes = new JObject
    {
        ["day"] = new DateTimeOffset(2025, 3, 31, 14, 0, 0, TimeSpan.FromHours(2)),
        ["player"] = 76561198000000002UL,
        ["share"] = 0.1f,
        ["weekday"] = DayOfWeek.Monday.ToString(),
        ["place"] = new JArray(1f, 2m),
        ["tags"] = new JArray("fog"),
        ["bag"] = new JObject { ["fog"] = 2 },
        ["x"] = float.NaN,
    };

    static CbrEncoder encoder;

    static object Ask(JToken step)
    {
        var record = (JObject)step["query"];
        var among = step["among"] as JArray;
        var query = step["explore"] == null
            ? encoder.Query(record)
            : encoder.Query(record, (double)step["explore"], (double)step["random"]);
        var advice = (string)encoder.About["advice"];
        if (among == null && (advice == null || advice == "estimate")) return new { query };
        var legal = encoder.Legal(among);
        var choices = Enumerable.Range(-1, 1 + Array.FindLastIndex(legal, x => x > 0) + 1);
        var rules = Enumerable.Range(-1, 1 + (encoder.About["rules"]?.Count() ?? 0));
        return new
        {
            query,
            legal,
            solutions = choices.ToDictionary(x => x, x => encoder.Solution(x, among)),
            rules = rules.ToDictionary(x => x, x => encoder.Rule(x)),
        };
    }

    static object Take(JToken suite, JToken step)
    {
        try
        {
            if ((string)step["action"] == "ask") return Ask(step);
            if ((string)step["action"] == "encode")
                return new { row = encoder.Query((JObject)step["record"]) };
            if ((string)step["action"] == "encodeOwnTypes")
                return new { row = encoder.Query(OwnTypes) };
            encoder = new CbrEncoder((step["saved"] ?? suite["about"]).ToString());
            return new { };
        }
        catch (ArgumentException error)
        {
            return new { error = error.Message };
        }
    }

    static void Main(string[] words)
    {
        var suites = CbrEncoder.Parse("{\"suites\":" + File.ReadAllText(words[0]) + "}")["suites"];
        var results = suites.Select(x => x["steps"].Select(step => Take(x, step)).ToList());
        using (var output = new StreamWriter(Console.OpenStandardOutput()))
            output.Write(JsonConvert.SerializeObject(results));
    }
}
