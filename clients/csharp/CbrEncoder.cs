// Encodes the inputs of a case base that `cbr export -o x.onnx` wrote, and decodes its choice.
// docs/clients.md is the manual. In Unity, JSON comes from com.unity.nuget.newtonsoft-json.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;
using static CbrValues;

public sealed class CbrEncoder
{
    const float LastBelowOne = 0.99999994f; // float32 would round a larger random number up to 1.
    public readonly JObject About;
    readonly List<CbrFeature> fields;
    readonly List<string> solutions;

    /// <summary>From the text of x.onnx.json.</summary>
    public CbrEncoder(string metadata)
    {
        About = Parse(metadata);
        if ((int?)About?["format"] != 1)
            throw new ArgumentException("This client reads cbr's format 1.");
        if (About["record"] == null)
            throw new ArgumentException("The metadata is from an older cbr. Export it again.");
        fields = About["features"].Concat(Listed("fields")).Select(x => new CbrFeature(x)).ToList();
        solutions = About["solutions"].Select(Label).ToList();
    }

    /// <summary>Unlike JObject.Parse, it leaves text that looks like a date as it is.</summary>
    public static JObject Parse(string json) => JsonConvert.DeserializeObject<JObject>(
        json, new JsonSerializerSettings { DateParseHandling = DateParseHandling.None });

    /// <summary>The input "query". Fields that the model does not read are passed over.</summary>
    public float[] Query(JObject record)
    {
        var row = Enumerable.Repeat(float.NaN, (int)About["columns"]).ToArray();
        foreach (var field in fields)
        {
            var value = ValueAt(record, field.Name);
            if (!IsMissing(value)) Read(field.Name, value, field.Columns).CopyTo(row, field.At);
        }
        var hasValues = record.Properties().Any(x => x.Value is JValue && !IsMissing(x.Value));
        if (hasValues && row.All(float.IsNaN))
        {
            var names = string.Join(", ", About["features"].Select(x => (string)x["name"]));
            throw new ArgumentException($"The query has none of the features {names}.");
        }
        return row;
    }

    /// <summary>The input "query" of a question that explores.</summary>
    /// <param name="explore">The chance of choosing by Thompson sampling, from 0 to 1.</param>
    /// <param name="random">A new uniform random number from 0 to 1.</param>
    public float[] Query(JObject record, double explore, double random)
    {
        NeedOptions();
        if (!(explore >= 0 && explore <= 1))
            throw new ArgumentException($"explore is {explore}, not a number from 0 to 1.");
        if (!(random >= 0 && random <= 1)) // Unity's Random.value can be 1.
            throw new ArgumentException($"random is {random}, not a number from 0 to 1.");
        var exploration = new[] { (float)explore, Math.Min((float)random, LastBelowOne) };
        return Query(record).Concat(exploration).ToArray();
    }

    /// <summary>The input "legal", for these options; or for null, for all.</summary>
    public float[] Legal(IEnumerable<JToken> among = null)
    {
        NeedOptions();
        var legal = Options(among).Select(option => option == null ? 0f : 1f).ToArray();
        if (among == null)
            foreach (var at in Listed("only_forced")) legal[(int)at] = 0.5f;
        return legal.Length > 0 ? legal : new float[1];
    }

    /// <summary>The option that the output "choice" means, or null for no advice.</summary>
    /// <param name="among">What Legal was given.</param>
    public JToken Solution(long choice, IEnumerable<JToken> among = null) =>
        choice < 0 ? null : Options(among)[(int)choice];

    /// <summary>The title of the rule that the output "rule" means, or null for none.</summary>
    public string Rule(long rule) => rule < 0 ? null : (string)About["rules"][(int)rule];

    JArray Listed(string key) => About[key] as JArray ?? new JArray();

    void NeedOptions()
    {
        var advice = (string)About["advice"];
        if (advice != "support" && advice != "reward")
            throw new ArgumentException(
                "This model cannot choose among options: its solution is no category.");
    }

    /// <summary>The option in each column, or null if illegal. Unknown ones come last.</summary>
    List<JToken> Options(IEnumerable<JToken> among)
    {
        if (among == null) return About["solutions"].ToList();
        if (among is JToken given && !(given is JArray))
            throw new ArgumentException($"among is {given}, not a list of options.");
        var labels = new List<string>(solutions);
        var options = new List<JToken>(new JToken[labels.Count]);
        foreach (var option in among)
        {
            var label = Read("An option", option, x => Label(ByField(x)));
            if (!labels.Contains(label))
            {
                labels.Add(label);
                options.Add(null);
            }
            options[labels.IndexOf(label)] = option;
        }
        return options;
    }

    /// <summary>A solution of several fields is a mapping, or a list in their order.</summary>
    JToken ByField(JToken value)
    {
        if (IsMissing(value)) throw new ArgumentException("which is no solution");
        if (!(About["record"]["solution"] is JArray listed)) return value;
        var names = listed.Values<string>().ToList();
        if (value is JArray items && items.Count == names.Count)
            return new JObject(names.Zip(items, (name, item) => new JProperty(name, item)));
        if (value is JObject named && named.Properties().All(x => names.Contains(x.Name)))
            return value;
        var listing = string.Join(", ", names);
        throw new ArgumentException($"not made of the solution's fields, {listing}");
    }

    /// <summary>The order of a mapping's keys and its nulls make no difference.</summary>
    string Label(JToken value)
    {
        if (IsMissing(value)) return "null";
        if (value is JArray) return $"[{string.Join(",", value.Select(Label))}]";
        if (value is JObject named)
        {
            var parts = named.Properties().Where(x => !IsMissing(x.Value))
                .Select(x => $"{Label(x.Name)}:{Label(x.Value)}");
            return "{" + string.Join(",", parts.OrderBy(x => x, StringComparer.Ordinal)) + "}";
        }
        var word = (bool)About["case_sensitive"]
            ? Strip(Spelling(value).Normalize(NormalizationForm.FormC))
            : Category(value);
        return JsonConvert.ToString(word);
    }
}
